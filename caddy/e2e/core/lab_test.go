package core

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/scirouter/scirouter/caddy/internal/gateway"
	"github.com/scirouter/scirouter/caddy/internal/oauthflow"
	"github.com/scirouter/scirouter/fixtures/sources"
	"github.com/scirouter/scirouter/fixtures/testenv"
)

// labSize is small because each person takes four commands.
const labSize = 3

// TestLabGuide runs the guide's own configuration, and its commands from step 4 on.
func TestLabGuide(t *testing.T) {
	t.Parallel()
	shell := testenv.Program(t, "install a POSIX shell", "sh")
	testenv.Program(t, "install curl", "curl")
	g := gateway.New(t, gateway.Options{})
	guide := strings.NewReplacer(
		"https://api.deepseek.com", searchingModel(t, "How long is hen egg-white lysozyme?"),
		"http://127.0.0.1:8888", g.SourcesURL+"/searxng",
		"https://ai.example.org", g.URL,
	).Replace(readFile(t, testenv.Path(t, "docs", "lab-guide.md")))

	conf := codeBlocks(guide, "caddyfile")[0]
	writeFile(t, filepath.Join(g.Dir, "lab.conf"), conf)
	g.Options.Env = []string{"DEEPSEEK_API_KEY=" + providerKey, "SCIROUTER_EXTRA=import lab.conf\n" + sources.Missing(g.SourcesURL, conf)}
	g.Run(t)

	people := "ada\r\n\r\n"
	for i := 2; i <= labSize; i++ {
		people += fmt.Sprintf("member%d\r\n", i)
	}
	writeFile(t, filepath.Join(g.Dir, "people.txt"), strings.TrimSpace(people))
	_, steps, _ := strings.Cut(guide, "\n## 4.")
	script := exec.Command(shell, "-ec", strings.Join(codeBlocks(steps, "sh"), "\n"))
	script.Dir = g.Dir
	script.Env = g.Cmd(t).Env
	script.Env = append(script.Env, "PATH="+filepath.Dir(g.Options.Binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := script.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "It has 129 residues.") {
		t.Fatalf("%v\n%s", err, output)
	}

	var usage struct {
		Cost    int64 `json:"cost_quota"`
		Balance int64 `json:"balance_quota"`
	}
	// Two rounds of 10 tokens in and 5 out, at the guide's price, cost 9 each. Two credits of 10 came in.
	if g.JSON(t, &usage, "usage", "--user", "ada"); usage.Cost != 18 || usage.Balance != 20_000_000-18 {
		t.Errorf("ada's usage: %+v", usage)
	}
	secret := func(file, label string) string {
		match := regexp.MustCompile(label + ` \(shown once\): (\S+)`).FindStringSubmatch(readFile(t, filepath.Join(g.Dir, file)))
		if match == nil {
			t.Fatalf("%s has no %s", file, label)
		}
		return match[1]
	}
	last := fmt.Sprintf("member%d", labSize)
	oauthflow.SignIn(t, &http.Client{}, g.URL, last, secret("welcome/"+last+".txt", "Password"))
	checkKeyWorks(t, g.URL+"/mcp", secret("welcome/"+last+".txt", "Key"))
	if g.Do(t, "GET", "/v1/models", secret("welcome/ada.txt", "Key"), "").Status != http.StatusForbidden {
		t.Error("the guide ends by disabling ada, but her key works")
	}
}
