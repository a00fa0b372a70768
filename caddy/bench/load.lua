-- For wrk. Arguments: the body's file, text that a successful reply holds, and API keys to use in turn.
local threads, requests, turn, success = {}, {}, 0, nil

function setup(thread) table.insert(threads, thread) end

function init(args)
	failures, success = 0, args[2]
	local body = assert(io.open(args[1], "rb")):read("*a")
	for i = 3, math.max(3, #args) do
		wrk.headers["Authorization"] = "Bearer " .. (args[i] or "none")
		table.insert(requests, wrk.format("POST", nil, nil, body))
	end
end

function request()
	turn = turn % #requests + 1
	return requests[turn]
end

function response(status, _, body)
	if status ~= 200 or not body:find(success, 1, true) then
		if failures == 0 then print(status, body:sub(1, 500)) end
		failures = failures + 1
	end
end

function done(summary, latency)
	local e = summary.errors
	local failed = e.connect + e.read + e.write + e.timeout
	for _, thread in ipairs(threads) do failed = failed + thread:get("failures") end
	print(string.format("RESULT %d %d %d %d %d", summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99)))
end
