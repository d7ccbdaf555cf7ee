-- Looks for the earliest pending delivery of some subscriptions, and restores their turns.
--   ARGV[2..]  for each subscription: workspace, subscription, entry
-- Returns the subscriptions whose entry is neither queued nor in flight.
local lacking = {}
while argument < #ARGV do
  local workspace, subscription, entry = next_argument(), next_argument(), next_argument()
  if redis.call('ZSCORE', queues .. subscription, entry) then
    place(workspace, subscription)
  elseif (tonumber(redis.call('ZSCORE', flights .. subscription, entry)) or 0) <= now then
    lacking[#lacking + 1] = subscription
  end
end
return lacking
