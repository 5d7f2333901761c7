-- Runs the Argo CD health check as Argo CD does: in Lua 5.1, with `obj` set and without the string library.

local check = assert(loadfile("deploy/argocd/health.lua"))

local function expect(status, message, object)
  local health = setfenv(check, { obj = object, ipairs = ipairs })()
  assert(health.status == status, "expected " .. status .. ", got " .. health.status)
  assert(health.message:find(message, 1, true), "expected " .. message .. ", got " .. health.message)
end

local function plugin(generation, statuses, reason)
  local conditions = {}
  for name, status in pairs(statuses) do
    local condition = { type = name, status = status, reason = reason, observedGeneration = 2, message = "about " .. name }
    table.insert(conditions, condition)
  end
  return { metadata = { generation = generation }, spec = {}, status = { conditions = conditions } }
end

local running = { Ready = "True", UpToDate = "True", Stalled = "False" }
local held = { Ready = "True", UpToDate = "False", Stalled = "True" }

expect("Healthy", "about Ready", plugin(2, running))
expect("Degraded", "about Stalled", plugin(2, held))
expect("Progressing", "about UpToDate", plugin(2, { Ready = "True", UpToDate = "False" }))
expect("Progressing", "about Ready", plugin(2, { Ready = "False", UpToDate = "True" }))
expect("Suspended", "about UpToDate", plugin(2, { Ready = "True", UpToDate = "False" }, "Paused"))
expect("Degraded", "about UpToDate", plugin(2, { Ready = "True", UpToDate = "False" }, "Undone"))
expect("Progressing", "Waiting", plugin(3, running))
expect("Progressing", "Waiting", plugin(3, held))
expect("Progressing", "Waiting", { metadata = { generation = 1 }, spec = {} })
expect("Suspended", "suspend", { metadata = { generation = 1 }, spec = { suspend = true } })
print("ok the Argo CD health check")
