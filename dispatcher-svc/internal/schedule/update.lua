-- Changes subscriptions' queues and settings. A queue always holds the earliest
-- of its subscription's pending deliveries, and `more` says that Postgres has others.
--   ARGV[3]  the most entries that a queue holds
--   then for each subscription: workspace, subscription, version, cap, rate, lease,
--     hold ('' keeps it), mode ('add', 'all', 'first', 'clear' or 'erase'), the `more` seen before a refill,
--     a count, and that many pairs of due time and entry, earliest first
-- Returns when the shard next has work.
local capacity = tonumber(next_argument())

local function insert(queue, scored)
  for i = 1, #scored, 1000 do -- unpack fails near 8,000 items
    redis.call('ZADD', queue, 'LT', unpack(scored, i, math.min(i + 999, #scored)))
  end
end

local function add(subscription, first, last)
  local queue, key = queues .. subscription, settings .. subscription
  local horizon = math.huge
  if redis.call('HEXISTS', key, 'more') == 1 then
    horizon = tonumber(redis.call('ZRANGE', queue, -1, -1, 'WITHSCORES')[2]) or -1
  end
  local scored = {}
  for i = first, last, 2 do
    if tonumber(ARGV[i]) >= horizon then break end
    scored[#scored + 1], scored[#scored + 2] = ARGV[i], ARGV[i + 1]
  end
  insert(queue, scored)
  if redis.call('ZREMRANGEBYRANK', queue, capacity, -1) > 0 or #scored < last - first + 1 then
    redis.call('HINCRBY', key, 'more', 1)
  end
end

local function refill(subscription, first, last, complete, more_seen)
  local queue, key = queues .. subscription, settings .. subscription
  local flying, scored = {}, {}
  for _, entry in ipairs(redis.call('ZRANGE', flights .. subscription, '(' .. ARGV[1], '+inf', 'BYSCORE')) do
    flying[entry] = true
  end
  for i = first, last, 2 do
    if not flying[ARGV[i + 1]] then scored[#scored + 1], scored[#scored + 2] = ARGV[i], ARGV[i + 1] end
  end
  insert(queue, scored)
  if not complete then
    redis.call('ZREMRANGEBYSCORE', queue, '(' .. ARGV[last - 1], '+inf')
    redis.call('HINCRBY', key, 'more', 1)
  elseif redis.call('HGET', key, 'more') == more_seen then -- nothing was left out since Postgres was read
    redis.call('HDEL', key, 'more')
  end
end

while argument < #ARGV do
  local workspace, subscription = next_argument(), next_argument()
  save_limits(subscription)
  local hold, mode, more_seen = next_argument(), next_argument(), next_argument()
  local count = tonumber(next_argument())
  local first, last = argument + 1, argument + 2 * count
  argument = last

  local key = settings .. subscription
  if hold ~= '' then redis.call('HSET', key, 'hold', hold) end

  if mode == 'clear' then
    redis.call('DEL', queues .. subscription)
    redis.call('HDEL', key, 'more')
  elseif mode == 'erase' then
    redis.call('DEL', queues .. subscription, flights .. subscription, key)
  elseif mode ~= 'add' then
    refill(subscription, first, last, mode == 'all', more_seen)
  elseif count > 0 then
    add(subscription, first, last)
  end
  place(workspace, subscription)
end
return shard_ready_at()
