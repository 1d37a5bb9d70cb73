-- wrk's side of wrk.py, which describes the arguments. wrk runs it with one thread.
local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int, int);")
local SIGINT = 2

local worker
outcomes = {}

function setup(thread)
   worker = thread
end

local function count_outcome(status, headers)
   local outcome = status .. " " .. (headers["X-Cache"] or headers["x-cache"] or "-")
   outcomes[outcome] = (outcomes[outcome] or 0) + 1
end

function init(arguments)
   local file, post_path, once, inspect, pause = unpack(arguments)
   local requests = {}
   for line in io.lines(file) do
      requests[#requests + 1] = post_path == "-" and wrk.format("GET", line)
         or wrk.format("POST", post_path, nil, line)
   end

   -- wrk asks for one request before the run, and does not send it.
   local sent = -1
   function request()
      sent = sent + 1
      if once == "True" and sent == #requests + 1 then
         wrk.thread:stop()
         ffi.C.kill(ffi.C.getpid(), SIGINT)
      end
      return requests[(sent - 1) % #requests + 1]
   end
   if #requests == 1 and post_path == "-" and once ~= "True" then
      -- Without this function wrk sends a fixed request, and runs no Lua.
      wrk.path, request = io.lines(file)(), nil
   end
   response = inspect == "True" and count_outcome or nil
   delay = pause ~= "0" and function() return tonumber(pause) end or nil
end

function done(summary, latency)
   local counts = {}
   for outcome, count in pairs(worker:get("outcomes")) do
      counts[#counts + 1] = string.format('"%s": %d', outcome, count)
   end
   local errors = summary.errors
   print(string.format(
      '{"requests": %d, "seconds": %f, "p50": %d, "p99": %d, "refused": %d, "broken": %d, '
         .. '"bytes": %d, "outcomes": {%s}}',
      summary.requests, summary.duration / 1e6, latency:percentile(50), latency:percentile(99),
      errors.status, errors.connect + errors.read + errors.write + errors.timeout,
      summary.bytes / math.max(summary.requests, 1), table.concat(counts, ", ")))
end
