-- The start of every script.
--   KEYS[1]  the shard's turns
--   KEYS[2..5]  the prefixes of its workspace, queue, flight and settings keys
--   ARGV[1]  now, in Unix milliseconds
--   ARGV[2]  the queue length below which a refill is asked for
local turns, workspaces, queues, flights, settings = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local now, low_water = tonumber(ARGV[1]), tonumber(ARGV[2])

local argument = 2
local function next_argument()
  argument = argument + 1
  return ARGV[argument]
end

local function first_score(key)
  return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2])
end

local function read_settings(subscription)
  local values = redis.call('HMGET', settings .. subscription, 'version', 'cap', 'rate', 'lease', 'hold', 'next', 'more', 'answer')
  local s = {
    version = values[1] or '0',
    cap = tonumber(values[2]) or 1,
    rate = tonumber(values[3]) or 0,
    lease = tonumber(values[4]) or 30000,
    hold = tonumber(values[5]) or 0, -- nothing starts before this; afterwards one at a time, until it is lifted
    next = tonumber(values[6]) or 0, -- the earliest start that the rate limit allows
    more = values[7], -- counts the times that an entry was left to Postgres alone
    answer = values[8], -- how the last attempt ended: 'answered' or 'timeout'
  }
  if s.hold > 0 or s.answer == 'timeout' then s.cap = 1 end
  return s
end

-- Reads version, cap, rate and lease from the arguments, and stores them unless newer ones are stored.
local function save_limits(subscription)
  local key, version, cap, rate, lease = settings .. subscription, next_argument(), next_argument(), next_argument(), next_argument()
  if tonumber(version) >= (tonumber(redis.call('HGET', key, 'version')) or 0) then
    redis.call('HSET', key, 'version', version, 'cap', cap, 'rate', rate, 'lease', lease)
  end
end

-- What the calling dispatcher holds of a subscription, and wants beyond its cap.
local ahead = {}

-- Returns how many more entries the caller may have in flight, and how many of its entries it may send at once.
-- A dispatcher that takes entries ahead sends no more at once than the others leave of the cap, and they then get none.
local function free_entries(subscription, s, flying)
  local mine = s.rate == 0 and s.hold == 0 and s.answer ~= 'timeout' and ahead[subscription]
  local at_once = mine and s.cap - math.max(flying - mine.held, 0)
  if mine and at_once > 0 then return s.cap + mine.extra - flying, at_once end
  return s.cap - flying, s.cap
end

-- When the subscription can next start an entry or has something to tidy, or nil for never.
local function ready_at(subscription, s)
  local due = first_score(queues .. subscription)
  local flight = flights .. subscription
  if due then
    local at = math.max(due, s.hold, s.next, now)
    if free_entries(subscription, s, redis.call('ZCARD', flight)) <= 0 then at = math.max(at, first_score(flight)) end
    return at
  end
  local lease = first_score(flight)
  if lease then return math.max(lease, now) end
  if s.next > now then return s.next end
end

local function needs_refill(subscription, s)
  return s.more and redis.call('ZCARD', queues .. subscription) < low_water
end

-- When the subscription next needs a turn, or nil if it can be forgotten. A refill is asked
-- for again and again, because the request may be lost, or overtaken by a new delivery.
local function turn_at(subscription, s)
  local at = ready_at(subscription, s)
  if needs_refill(subscription, s) then return math.min(at or math.huge, now + 100), true end
  return at, false
end

local function forget(workspace, subscription)
  redis.call('DEL', settings .. subscription)
  redis.call('ZREM', workspaces .. workspace, subscription)
  if redis.call('EXISTS', workspaces .. workspace) == 0 then redis.call('ZREM', turns, workspace) end
end

-- Brings a subscription's turn in line with its state. One that is waiting already keeps its place.
local function place(workspace, subscription)
  local at, short = turn_at(subscription, read_settings(subscription))
  if not at then return forget(workspace, subscription) end
  if at > now and not short then
    redis.call('ZADD', workspaces .. workspace, at, subscription)
  else
    redis.call('ZADD', workspaces .. workspace, 'LT', at, subscription)
  end
  redis.call('ZADD', turns, 'LT', at, workspace)
end

-- When the shard next has work, or -1 for never.
local function shard_ready_at()
  return math.ceil(first_score(turns) or -1)
end

