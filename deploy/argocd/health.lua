-- Argo CD's health check for windlass.dev/ControllerPlugin.

local function health(status, message)
  return { status = status, message = message or "" }
end

if obj.spec ~= nil and obj.spec.suspend == true then
  return health("Suspended", "spec.suspend is set")
end

-- A condition about an earlier spec says nothing about this one.
local current = {}
if obj.status ~= nil and obj.status.conditions ~= nil then
  for _, condition in ipairs(obj.status.conditions) do
    if condition.observedGeneration == obj.metadata.generation then
      current[condition.type] = condition
    end
  end
end

local function holds(name)
  return current[name] ~= nil and current[name].status == "True"
end

if holds("Stalled") then
  return health("Degraded", current.Stalled.message)
end
local reason = current.UpToDate ~= nil and current.UpToDate.reason
if reason == "Paused" then
  return health("Suspended", current.UpToDate.message)
elseif reason == "Undone" then
  return health("Degraded", current.UpToDate.message)
end
for _, name in ipairs({ "UpToDate", "Ready" }) do
  if current[name] == nil then
    return health("Progressing", "Waiting for a Windlass host to load this spec")
  elseif not holds(name) then
    return health("Progressing", current[name].message)
  end
end
return health("Healthy", current.Ready.message)
