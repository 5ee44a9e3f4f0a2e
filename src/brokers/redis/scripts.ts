import { CONSUMER_PREFIX, RELEASED_CONSUMER } from './keys.ts';
import type { Command } from './link.ts';

// Scripts are sent whole each time. They are short, and a restarted server then has nothing to forget.

export function evaluate(script: string, keys: readonly string[], args: Command): Command {
  return ['EVAL', script, String(keys.length), ...keys, ...args];
}

/** The reply shares a connection with publishes and the heartbeat, so it must not be long on the way. */
const MAX_SWEEP_BYTES = 2 ** 20;
const RELEASED_IDLE_MS = 7 * 24 * 3_600_000;

const NOW = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const FIELDS = `
local function fields(list)
  local named = {}
  for i = 1, #list, 2 do named[list[i]] = list[i + 1] end
  return named
end`;

/** A deferred message is copied out of the stream and acked there, so that daprd in the same group leaves it alone. */
const ENDPOINT = `
local stream, due, leased, held = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local group = ARGV[1]
local function forget(id) redis.call('HDEL', held, id .. ':data', id .. ':metadata', id .. ':attempts') end`;

/** Arguments: whether a missing stream is made, and messages packed by `appendCommands`. Gives nil if it was missing. */
export const APPEND = `
local packed, at, data, metadata = ARGV[2], 1
if ARGV[1] == '0' and redis.call('EXISTS', KEYS[1]) == 0 then return nil end
while at <= #packed do
  data, metadata, at = struct.unpack('>I4c0I4c0', packed, at)
  redis.call('XADD', KEYS[1], '*', 'data', data, 'metadata', metadata)
end
return 1`;

/**
 * Takes what was released, abandoned or deferred until now. Gives the time until the next deferred message is due
 * (-1 for none), whether there may be more, and [entry, attempt, whether it is held outside the stream] for each delivery.
 */
export const SWEEP = `${NOW}${FIELDS}${ENDPOINT}
local me, credit, lease, foreignLease, skipDeferred = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5], ARGV[6] == '1'
-- While patient, only what has been released counts as overdue.
local patient = ARGV[7] == '1'
local taken, bytes = {}, 0
local function take(entry, attempt, outside)
  taken[#taken + 1] = {entry, attempt, outside}
  for _, field in ipairs(entry[2]) do bytes = bytes + #field end
  if bytes >= ${MAX_SWEEP_BYTES} then credit = #taken end
end
for _, info in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  local consumer = fields(info)
  local ours = consumer.name:sub(1, ${CONSUMER_PREFIX.length}) == '${CONSUMER_PREFIX}'
  if consumer.pending == 0 then
    if ours and consumer.name ~= me and consumer.idle > tonumber(lease) then
      redis.call('XGROUP', 'DELCONSUMER', stream, group, consumer.name)
    end
  elseif #taken < credit then
    local idle = patient and ${RELEASED_IDLE_MS} or ours and lease or foreignLease
    local overdue = redis.call('XPENDING', stream, group, 'IDLE', idle, '-', '+', credit - #taken, consumer.name)
    for _, pending in ipairs(overdue) do
      if #taken == credit then break end
      local entry = redis.call('XCLAIM', stream, group, me, 0, pending[1])[1]
      if entry then take(entry, pending[4] + 1, 0) else redis.call('XACK', stream, group, pending[1]) end
    end
  end
end
local function takeFrom(set)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', set, '-inf', now, 'LIMIT', 0, credit - #taken)) do
    if #taken == credit then break end
    redis.call('ZREM', due, id)
    redis.call('ZADD', leased, now + lease, id)
    local parts = redis.call('HMGET', held, id .. ':data', id .. ':metadata')
    local entry = {id, parts[1] and {'data', parts[1], 'metadata', parts[2]} or {}}
    take(entry, redis.call('HINCRBY', held, id .. ':attempts', 1), 1)
  end
end
if not patient then takeFrom(leased) end
if not skipDeferred then takeFrom(due) end
local nextDue = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
return {nextDue and math.max(0, nextDue - now) or -1, #taken == credit and 1 or 0, taken}`;

/**
 * Takes 8 arguments for each verdict. Gives the positions, from 0, of those whose lease was lost.
 * A lease is ours only while its count of attempts is the one we were given.
 */
export const SETTLE = `${NOW}${ENDPOINT}
local me, lease = ARGV[2], ARGV[3]
local lost = {}
for i = 4, #ARGV, 8 do
  local verdict, id, attempt, outside, delay, used, data, metadata = unpack(ARGV, i, i + 7)
  attempt, outside = tonumber(attempt), outside == '1'
  local ours
  if outside then
    ours = redis.call('ZSCORE', leased, id) and tonumber(redis.call('HGET', held, id .. ':attempts')) == attempt
  else
    local pending = redis.call('XPENDING', stream, group, id, id, 1, me)[1]
    ours = pending and pending[4] == attempt
  end
  if not ours then
    lost[#lost + 1] = (i - 4) / 8
  elseif verdict == 'extend' then
    if outside then
      -- A full Redis refuses ZADD, unless the script has written already.
      redis.call('ZREM', leased, id)
      redis.call('ZADD', leased, now + lease, id)
    else
      redis.call('XCLAIM', stream, group, me, 0, id, 'JUSTID')
    end
  elseif verdict == 'release' and not outside then
    -- It stays pending, and looks long idle, so that daprd too claims it at once.
    redis.call('XCLAIM', stream, group, '${RELEASED_CONSUMER}', 0, id, 'IDLE', ${RELEASED_IDLE_MS}, 'RETRYCOUNT', attempt - 1, 'JUSTID')
  else
    if verdict ~= 'ack' then
      if not outside then redis.call('HSET', held, id .. ':data', data, id .. ':metadata', metadata) end
      redis.call('HSET', held, id .. ':attempts', used)
      redis.call('ZADD', due, now + delay, id)
    elseif outside then
      forget(id)
    end
    if outside then redis.call('ZREM', leased, id) else redis.call('XACK', stream, group, id) end
  end
end
return lost`;

/** Deleting a consumer would strand its pending entries, so one that has any is left for the sweep. */
export const LEAVE = `
if #redis.call('XPENDING', KEYS[1], ARGV[1], '-', '+', 1, ARGV[2]) == 0 then
  redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], ARGV[2])
end`;

/** Arguments: age and length to keep (or ''), whether a stream with no group shrinks, most to remove. Gives how many. */
export const TRIM = `${NOW}${FIELDS}
local stream, maxAge, maxLength, step = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[4])
if redis.call('TYPE', stream).ok ~= 'stream' then return 0 end
local function parse(id)
  local ms, sequence = id:match('(%d+)-(%d+)')
  return {tonumber(ms), tonumber(sequence)}
end
local function earlier(a, b) return (a[1] < b[1] or (a[1] == b[1] and a[2] < b[2])) and a or b end
local function format(id) return string.format('%.0f-%.0f', id[1], id[2]) end
local groups = redis.call('XINFO', 'GROUPS', stream)
if #groups == 0 and ARGV[3] == '0' then return 0 end
local firstUnacked = {2 ^ 53, 0}
for _, info in ipairs(groups) do
  local group = fields(info)
  local delivered = parse(group['last-delivered-id'])
  firstUnacked = earlier(firstUnacked, {delivered[1], delivered[2] + 1})
  if group.pending > 0 then firstUnacked = earlier(firstUnacked, parse(redis.call('XPENDING', stream, group.name)[2])) end
end
local removed = 0
local excess = maxLength and redis.call('XLEN', stream) - maxLength or 0
if excess > 0 then removed = redis.call('XTRIM', stream, 'MINID', '~', format(firstUnacked), 'LIMIT', math.min(excess, step)) end
if maxAge then
  local firstKept = format(earlier(firstUnacked, {math.max(0, now - maxAge + 1), 0}))
  -- Only the approximate form can be bounded. The exact one then has at most one node's entries left to remove.
  local nodes = redis.call('XTRIM', stream, 'MINID', '~', firstKept, 'LIMIT', step)
  removed = removed + (nodes > 0 and nodes or redis.call('XTRIM', stream, 'MINID', firstKept))
end
return removed`;

const GROUP_INFO = `${FIELDS}
local info
for _, listed in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
  if fields(listed).name == group then info = fields(listed) end
end
if not info then return redis.error_reply('NOGROUP no such consumer group') end`;

/** Gives: last id delivered; entries after it (-1 if Redis cannot tell); released; in flight; deferred; oldest age. */
export const INSPECT = `${NOW}${ENDPOINT}${GROUP_INFO}
local released = 0
for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  if fields(consumer).name == '${RELEASED_CONSUMER}' then released = fields(consumer).pending end
end
local oldest = redis.call('XRANGE', stream, '(' .. info['last-delivered-id'], '+', 'COUNT', 1)[1]
return {
  info['last-delivered-id'], oldest and (info.lag or -1) or 0, released, info.pending - released + redis.call('ZCARD', leased),
  redis.call('ZCARD', due), oldest and math.max(0, now - oldest[1]:match('%d+')) or -1,
}`;

/** Counts one page of entries after an id without sending them. Gives the count and the page's last id. */
export const COUNT_PAGE = `
local page = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', 500)
return {#page, #page > 0 and page[#page][1] or ARGV[1]}`;

/** Gives how many deferred messages are still left. */
export const PURGE = `${ENDPOINT}${GROUP_INFO}
redis.call('XGROUP', 'SETID', stream, group, '$')
redis.call('XGROUP', 'DELCONSUMER', stream, group, '${RELEASED_CONSUMER}')
local popped = redis.call('ZPOPMIN', due, 1000)
for i = 1, #popped, 2 do forget(popped[i]) end
return redis.call('ZCARD', due)`;

/** The second argument says whether the stream goes too. */
export const REMOVE = `${ENDPOINT}
if redis.call('EXISTS', stream) == 1 then redis.call('XGROUP', 'DESTROY', stream, group) end
if ARGV[2] == '1' then redis.call('UNLINK', stream) end
redis.call('UNLINK', due, leased, held)`;
