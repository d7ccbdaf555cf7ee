-- Looks for the earliest pending delivery of some subscriptions, and restores their due times and turns.
--   ARGV[3..]  for each subscription: workspace, subscription, due time, entry
-- Returns the subscriptions whose entry is neither queued nor in flight.
local lacking = {}
while argument < #ARGV do
  local workspace, subscription, due, entry = next_argument(), next_argument(), next_argument(), next_argument()
  if redis.call('ZSCORE', queues .. subscription, entry) then
    redis.call('ZADD', queues .. subscription, 'LT', due, entry)
    place(workspace, subscription)
  elseif (tonumber(redis.call('ZSCORE', flights .. subscription, entry)) or 0) <= now then
    lacking[#lacking + 1] = subscription
  end
end
return lacking
