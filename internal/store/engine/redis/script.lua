-- Runs one read or one transaction. script.go builds its arguments and reads its reply.
--
-- KEYS   the recent and the older replay records, then every key used
-- ARGV   "read", then instructions; or "commit", the transaction's ID, the replay window in seconds,
--        the percentage of maxmemory to refuse above (0 for none), then instructions
-- An instruction is a name, an index into KEYS, a count, and that many arguments. A name in capitals
-- is a Redis command. Redis does not roll back, so all checks and guards come before the first write.
--
-- Replies: {"read", time, reply...}, {"applied", moved member...}, {"refused"}, {"full", used, limit},
--          {"wrong-kind", key}, {"not-integer", key, field}

local call = redis.call

-- Yields each instruction's name, key, and the positions of its first and last arguments.
local function instructions(at)
  return function()
    if at > #ARGV then return nil end
    local name, key, first = ARGV[at], KEYS[tonumber(ARGV[at + 1])], at + 3
    at = first + tonumber(ARGV[at + 2])
    return name, key, first, at - 1
  end
end

if ARGV[1] == 'read' then
  local replies = {'read', call('TIME')}
  for name, key, first, last in instructions(2) do
    local reply = redis.pcall(name, key, unpack(ARGV, first, last))
    if type(reply) == 'table' and reply.err then
      return reply.err:find('^WRONGTYPE') and {'wrong-kind', key} or reply
    end
    replies[#replies + 1] = reply
  end
  return replies
end

local recent, older = KEYS[1], KEYS[2]
local id, window, memoryPercent = '#' .. ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local replayed, tickedAt, ticks = unpack(call('HMGET', recent, id, 'ticked-at', 'ticks'))

-- Records age only in seconds when something commits. By the clock, a long outage would expire the
-- record of the very transaction whose reply it lost. The expiry clears up after an idle fleet.
local function remember(record)
  call('HSET', recent, id, record)
  local second = call('TIME')[1]
  if second == tickedAt then return end
  ticks = (tonumber(ticks) or 0) + 1
  call('HSET', recent, 'ticked-at', second, 'ticks', ticks)
  call('EXPIRE', recent, 24 * 60 * 60)
  if ticks > window + 1 then
    call('UNLINK', older)
    call('RENAME', recent, older)
  end
end

replayed = replayed or call('HGET', older, id)
if replayed then
  remember(replayed) -- WAIT covers only what this connection wrote, so a replay writes too.
  return cmsgpack.unpack(replayed)
end

if memoryPercent > 0 then
  local info = call('INFO', 'memory')
  local function bytes(name) return tonumber(info:match('\n' .. name .. ':(%d+)')) or 0 end
  local used, limit = bytes('used_memory') - bytes('mem_not_counted_for_evict'), bytes('maxmemory')
  if limit > 0 and used * 100 > limit * memoryPercent then return {'full', used, limit} end
end

-- Lua counts in doubles, so integers are added up in two parts of nine digits.
local function split(integer)
  local sign, digits = integer:match('^(-?)(%d+)$')
  local high, low = tonumber(digits:sub(1, -10)) or 0, tonumber(digits:sub(-9))
  if sign == '-' then return -high, -low end
  return high, low
end

local function sumAtMost(limit, key, first, last)
  local high, low = split(limit)
  for i = first, last do
    local h, l = split(call('HGET', key, ARGV[i]) or '0')
    high, low = high - h, low - l
  end
  return high * 1e9 + low >= 0
end

local function isInteger(text)
  return text == '0' or (#text <= 18 and text:find('^-?[1-9]%d*$'))
end

local outcome = {'applied'}
for name, key, first, last in instructions(5) do
  local a, b = ARGV[first], ARGV[first + 1]
  if name == 'kind' then
    local kind = call('TYPE', key).ok
    if kind ~= a and kind ~= 'none' then return {'wrong-kind', key} end
  elseif name == 'integer' then
    if not isInteger(call('HGET', key, a) or '0') then return {'not-integer', key, a} end
  elseif name == 'equal' then
    if call('HGET', key, a) ~= b then return {'refused'} end
  elseif name == 'absent' then
    if call('HEXISTS', key, a) == 1 then return {'refused'} end
  elseif name == 'sum-at-most' then
    if not sumAtMost(a, key, first + 1, last) then return {'refused'} end
  elseif name == 'raise' then
    if sumAtMost(b, key, first, first) then call('HSET', key, a, b) end
  elseif name == 'move' then
    local taken, to = call('ZPOPMIN', key, a), KEYS[tonumber(ARGV[last])]
    for i = 1, #taken, 2 do
      call('ZADD', to, b, taken[i])
      outcome[#outcome + 1] = taken[i]
    end
  else
    call(name, key, unpack(ARGV, first, last))
  end
end
remember(cmsgpack.pack(outcome))
return outcome
