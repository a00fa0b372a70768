package outbound

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// The guard is a function of an address, so these tests open no socket.

func reasonOf(err error) Reason {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused.Reason
	}
	return ""
}

func testGuard(t *testing.T, allow ...string) *guard {
	t.Helper()
	g := &guard{
		listeners: func() []string { return []string{":8080", "localhost:2019", "127.0.0.1:9000", "unix//run/admin.sock"} },
		localAddrs: func() []netip.Addr {
			return []netip.Addr{netip.MustParseAddr("93.184.216.7"), netip.MustParseAddr("10.0.0.5")}
		},
	}
	for _, network := range allow {
		prefix, err := ParseNetwork(network)
		if err != nil {
			t.Fatal(err)
		}
		g.allow = append(g.allow, prefix)
	}
	return g
}

func expectReasons(t *testing.T, g *guard, want map[Reason]string) {
	t.Helper()
	for reason, addresses := range want {
		for address := range strings.FieldsSeq(addresses) {
			if got := reasonOf(g.control("tcp", address, nil)); got != reason {
				t.Errorf("%s: got %q, want %q", address, got, reason)
			}
		}
	}
}

func TestAddressClasses(t *testing.T) {
	expectReasons(t, testGuard(t), map[Reason]string{
		"": `93.184.216.34:80 93.184.216.34:443 93.184.216.34:8080 172.32.0.1:443 100.128.0.1:443
			[2606:4700::1]:443 [::ffff:93.184.216.34]:443 [64:ff9b::93.184.216.34]:443`,
		NotPublic: `0.0.0.0:80 0.1.2.3:80 10.1.2.3:80 100.64.0.1:80 100.100.100.200:80 127.0.0.1:80 127.0.0.1:8080 169.254.169.254:80
			172.16.0.1:80 172.31.255.255:80 192.0.0.1:80 192.0.2.1:80 192.88.99.1:80 192.168.1.1:80 198.51.100.1:80
			203.0.113.1:80 224.0.0.1:80 255.255.255.255:80 168.63.129.16:80 93.184.216.7:80
			[::]:80 [::1]:80 [::ffff:127.0.0.1]:80 [::10.0.0.1]:80 [64:ff9b::10.0.0.1]:80 [64:ff9b:1::1]:80 [2001::1]:80
			[2001:db8::1]:80 [2002:7f00:1::]:80 [fd00:ec2::254]:80 [fe80::1%eth0]:80 [ff02::1]:80 not-an-address`,
		FakeIP:      "198.18.0.1:443 198.19.255.255:443",
		NotWebPort:  "93.184.216.34:22 93.184.216.34:25 93.184.216.34:6379",
		OwnListener: "93.184.216.7:8080",
	})
}

func TestAllowedNetworksOpenEveryPortButOurOwn(t *testing.T) {
	expectReasons(t, testGuard(t, "127.0.0.0/8", "10.0.0.0/24", "::1", "0.0.0.0/8", "198.18.0.0/15"), map[Reason]string{
		"":          "127.0.0.1:5000 127.0.0.2:9000 10.0.0.6:8080 [::1]:5000 [::ffff:10.0.0.6]:22 198.18.0.1:443",
		NotPublic:   "10.0.1.1:80 0.0.0.0:2019 0.0.0.0:5000",
		OwnListener: "127.0.0.2:8080 10.0.0.5:8080 127.0.0.1:2019 [::1]:2019 127.0.0.1:9000 [::ffff:127.0.0.1]:9000",
	})
}

func TestHosts(t *testing.T) {
	hosts, err := ParseHosts([]string{" Example.NET. ", "*.wild.org", "例子.中国", "10.0.0.0/8"})
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]bool{
		"example.net": true, "a.b.EXAMPLE.net.": true, "ｅｘａｍｐｌｅ。net": true, "wild.org": true, "www.xn--fsqu00a.xn--fiqs8s": true,
		"::ffff:10.1.1.1": true, "notexample.net": false, "example.net.evil.org": false, "net": false, "11.0.0.1": false, "": false,
	} {
		if hosts.Contains(host) != want {
			t.Errorf("Contains(%q) = %v", host, !want)
		}
	}
	for _, entry := range []string{"", "https://example.net/", "example.net:80", "10.0.0.0/33"} {
		if _, err := ParseHosts([]string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}
