-- Runs a read, or a bundle of transactions. reads.go, bundle.go, tests.go and writes.go build its arguments.
--
-- KEYS   the recent and the older replay records, the clock's mark, then every key used
-- ARGV   "read", then instructions; or "commit", the replay window in seconds, the percentage of
--        maxmemory to refuse above (0 for none), a count, that many transaction IDs, then instructions
-- An instruction is a name, an index into KEYS, a count, and that many arguments. A name in capitals
-- is a Redis command. Redis does not roll back, so all checks and guards come before the first write.
--
-- Replies: {"read", time, reply...}, {"applied", (transaction's number, moved member)...}, {"refused"},
--          {"full", used, limit}, {"wrong-kind", key}, {"not-integer", key, field}

local call, KEYS, ARGV, unpack = redis.call, KEYS, ARGV, unpack
local arguments = #ARGV

-- Gives an instruction's name, key, and the positions of its first and last arguments.
local function instruction(at)
  return ARGV[at], KEYS[ARGV[at + 1] + 0], at + 3, at + 2 + ARGV[at + 2]
end

-- The store's clock follows the rule of engine.Steady, in microseconds. A mark pairs a time of the server with the
-- store's time then, and is replicated with the data. script.go defines slowdown and longestLead.
local function mark(server, store)
  -- A server that takes no writes must still answer reads.
  redis.pcall('HSET', KEYS[3], 'server', string.format('%.0f', server), 'store', string.format('%.0f', store))
end

local function clock(time)
  local server, marked = time[1] * 1e6 + time[2], call('HMGET', KEYS[3], 'server', 'store')
  if not marked[1] then return server, server end
  local passed = math.max(server - marked[1], 0)
  local store = marked[2] + passed - math.floor(passed / slowdown)
  if store < server or store - server > longestLead then store = server end
  if server < marked[1] + 0 then mark(server, store) end
  return server, store
end

if ARGV[1] == 'read' then
  local replies, at = {'read', (select(2, clock(call('TIME'))))}, 2
  while at <= arguments do
    local name, key, first, last = instruction(at)
    at = last + 1
    local reply = redis.pcall(name, key, unpack(ARGV, first, last))
    if type(reply) == 'table' and reply.err then
      return reply.err:find('^WRONGTYPE') and {'wrong-kind', key} or reply
    end
    replies[#replies + 1] = reply
  end
  return replies
end

local recent, older = KEYS[1], KEYS[2]
local window, memoryPercent, count = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local firstID, lastID = 5, 4 + count

-- Replay records age only during seconds in which something commits. By the clock, a long outage would expire the
-- record of the transaction whose reply the outage lost, and so would a jump ahead.
local function remember(moved)
  local records = {}
  for i = 1, count do
    records[2 * i - 1], records[2 * i] = ARGV[firstID + i - 1], moved[i] and cmsgpack.pack(moved[i]) or ''
  end
  call('HSET', recent, unpack(records))
  local time, tickedAt, ticks = call('TIME'), unpack(call('HMGET', recent, 'ticked-at', 'ticks'))
  local second = time[1]
  if second == tickedAt then return end
  mark(clock(time))
  ticks = (tonumber(ticks) or 0) + 1
  call('HSET', recent, 'ticked-at', second, 'ticks', ticks)
  if ticks > window + 1 then
    call('UNLINK', older)
    call('RENAME', recent, older)
  end
end

-- Builds the reply from the members that each transaction moved.
local function applied(moved)
  remember(moved)
  local outcome = {'applied'}
  for number, members in pairs(moved) do
    for _, member in ipairs(members) do
      outcome[#outcome + 1] = number
      outcome[#outcome + 1] = member
    end
  end
  return outcome
end

for _, records in ipairs({recent, older}) do
  for _, record in ipairs(call('HMGET', records, unpack(ARGV, firstID, lastID))) do
    if record and count > 1 then return {'refused'} end
    -- WAIT covers only what this connection wrote, so a replay writes its record again.
    if record then return applied({record ~= '' and cmsgpack.unpack(record) or nil}) end
  end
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

-- The arguments are the names of some fields, then what is wanted of each: "integer", "absent", or "=" and a value.
local function testFields(key, first, last)
  local lastName, hold = (first + last - 1) / 2, true
  local values = redis.pcall('HMGET', key, unpack(ARGV, first, lastName))
  if values.err then return false, values.err:find('^WRONGTYPE') and {'wrong-kind', key} or values end
  for i, value in ipairs(values) do
    local wanted = ARGV[lastName + i]
    if wanted ~= 'integer' then
      hold = hold and wanted == (value and '=' .. value or 'absent')
    elseif not isInteger(value or '0') then
      return false, {'not-integer', key, ARGV[first + i - 1]}
    end
  end
  return hold
end

-- An invalid operation takes priority over a failed guard, so the guards' result is not used until "decide".
local moved, guardsHold, at = {}, true, lastID + 1
while at <= arguments do
  local name, key, first, last = instruction(at)
  local a, b = ARGV[first], ARGV[first + 1]
  at = last + 1
  if name == 'fields' then
    local hold, mistake = testFields(key, first, last)
    if mistake then return mistake end
    guardsHold = guardsHold and hold
  elseif name == 'kind' then
    local kind = call('TYPE', key).ok
    if kind ~= a and kind ~= 'none' then return {'wrong-kind', key} end
  elseif name == 'sum-at-most' then
    guardsHold = guardsHold and sumAtMost(a, key, first + 1, last)
  elseif name == 'decide' then
    if not guardsHold then return {'refused'} end
  elseif name == 'raise' then
    if sumAtMost(b, key, first, first) then call('HSET', key, a, b) end
  elseif name == 'move' then
    local taken, to, number = call('ZPOPMIN', key, a), KEYS[tonumber(ARGV[last - 1])], tonumber(ARGV[last])
    for i = 1, #taken, 2 do
      call('ZADD', to, b, taken[i])
      moved[number] = moved[number] or {}
      table.insert(moved[number], taken[i])
    end
  else
    call(name, key, unpack(ARGV, first, last))
  end
end
return applied(moved)
