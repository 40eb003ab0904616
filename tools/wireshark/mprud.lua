-- Wireshark's dissector for MPRUD's datagrams, over RoCE and InfiniBand and over UDP.
--
--   tshark -X lua_script:mprud.lua -o udp.try_heuristic_first:TRUE -r FILE -Y mprud
--
-- Or copy it to ~/.local/lib/wireshark/plugins. The layouts are those of core/wire. What is
-- encrypted, or does not fit them, is shown as mprud.data.

local mprud = Proto("mprud", "Multi-Path Reliable UD")

local VERSION = 4
local LAST_IN_PACK, FOLLOWED, MOST_SHORT_BYTES = 0x01d5, 0xc000, 2048
local SHARED_Q_KEY = 0x4d505255
local UDP_HEADER_BYTES = 16
local UD_SEND_WITH_IMMEDIATE = 0x65

-- The last three are not on the wire.
local TYPES = {
  "Connect", "Accept", "Reject", "Segment", "Piece", "Probe", "Report", "Close", "Reset", "Bundle",
  "Ping", "Restart", "Sizing", [256] = "Chunk", [257] = "Filler", [258] = "Encrypted",
}
local CHUNK, FILLER, ENCRYPTED = 256, 257, 258
local VERBS = { [0] = "send", "write", "read", "fetch-add", "compare-swap" }
local SEAL_KINDS = { [0x80] = "plain", "asking", "hello", "welcome", "challenge", "unknown" }
local SEAL_BYTES, SEAL_ON_LANE = 32, 0x8080

local fields = {
  type = ProtoField.uint16("mprud.type", "Type", base.DEC, TYPES),
  version = ProtoField.uint8("mprud.version", "Version"),
  path = ProtoField.uint8("mprud.path", "Path"),
  stream = ProtoField.uint8("mprud.stream", "Stream", base.DEC, { [0] = "requests", "answers" }, 1),
  epoch = ProtoField.uint8("mprud.epoch", "Epoch", base.DEC, nil, 0xfe),
  token = ProtoField.uint32("mprud.token", "Token", base.HEX),
  connection = ProtoField.uint32("mprud.connection", "Receiver's connection"),
  chunk = ProtoField.uint32("mprud.chunk", "Chunk"),
  filler = ProtoField.uint32("mprud.filler", "Filler"),
  payload = ProtoField.bytes("mprud.payload", "Payload"),
  data = ProtoField.bytes("mprud.data", "Data"),
}

-- A struct of little-endian numbers, from "name:bytes" for each. An x asks for hexadecimal.
local function layout(prefix, text, names)
  local struct = { prefix = prefix, bytes = 0 }
  for name, size, hex in text:gmatch("([%w_]+):(%d)(x?)") do
    local bytes, key = tonumber(size), prefix .. "." .. name
    local label = name:gsub("_", " "):gsub("^%l", string.upper)
    fields[key] = ProtoField["uint" .. 8 * bytes](
      "mprud." .. key, label, hex == "x" and base.HEX or base.DEC, names and names[name])
    struct[#struct + 1] = { name = name, field = fields[key], at = struct.bytes, bytes = bytes }
    struct.bytes = struct.bytes + bytes
  end
  return struct
end

local UDP = layout("udp",
  "magic:2x source_port:2 queue_pair:2 source_queue_pair:2 q_key:4x immediate:4")
local SEAL = layout("seal", "marked_path:1x kind:1 counter_high:2 counter_low:4 id:8x",
  { kind = SEAL_KINDS })
local ORIGIN = layout("origin", "index:4 token:4x shared_queue:4")
local CONNECT = layout("connect", "offer_bytes:2 fragment:1 round:1 nonce:8x")
local TERMS = layout("terms", "first_sequence:4 mtu:2 credit:2 flags:2x extension_bytes:2")
local OFFER = layout("offer", "paths:1 priority:1 contacts:2")
local REJECT = layout("reject", "reason:4", { reason = { [0] = "declined", "other version", "other key" } })
local SEGMENT = layout("segment", "number:4 stream_bytes:4 front_bytes:8")
local BUNDLE = layout("bundle", "number:4 first_message:4")
local MESSAGE = layout("message", "verb:1 flags:1x length:2", { verb = VERBS })
local TARGET = layout("target", "key:8x address:8x")
local WHOLE = layout("whole", "address:8x length:8")
local IMMEDIATE = layout("message", "immediate:4")
local PIECE = layout("piece", "chunk:4 is_back:4")
local PROBE = layout("probe", [[stamp:4 wish:4 granted:4 completed:4 report_delay_ns:4
  report_every:1 reply_path:1 unanswered:2 window:2 wants_all:1 is_paced:1 mtu:2 start:2]])
local SLOTS = layout("probe", "slots:2")
local SIZING = layout("sizing", "bytes:2 round:1 is_answer:1")
local PING = layout("ping", "is_answer:2 is_lifeline:2")
local CLOSE = layout("close", "delivered:4 is_final:1 heard_close:1 is_last:1 has_sends:1")
local REPORT = layout("report", [[number:4 stamp:4 segments:4 segment_limit:4 chunks:4 granted:4
  delivered:4 wish:4 held:4 senders:2 peers:2 duplicates:1 flags:1x part:1 segment_words:1
  chunk_words:1 lanes:1 arrivals:1 grants:1]])
local WORD = layout("word", "offset:2 repeat:2 low:4x high:4x")
local LANE = layout("lane", "lane:1 flags:1x fillers:2 consumed:4 chunk:4 stamp:4")
local ARRIVAL = layout("arrival", "type:1 path:1 marked:1 reserved:1 name:4 stamp:4", { type = TYPES })
local GRANT = layout("grant", "chunk:4 slot:4 queue_pair:4 q_key:4x count:2 lane:1 flags:1x")

fields["report.peers"] = ProtoField.uint16("mprud.report.peers", "Peers", base.DEC, nil, 0x7fff)
fields["report.busy"] = ProtoField.bool("mprud.report.busy", "Busy", 16, nil, 0x8000)
for _, member in ipairs(REPORT) do
  if member.name == "peers" then
    member.field, member.flag = fields["report.peers"], fields["report.busy"]
  end
end
mprud.fields = fields

-- Reads one datagram from front to back. A capture may have kept fewer bytes than it had.
local Reader = {}
Reader.__index = Reader

local function reader_of(tvb, from, length, tree)
  local last = from + length
  return setmetatable(
    { tvb = tvb, at = from, last = last, kept = math.min(last, tvb:len()), tree = tree }, Reader)
end

function Reader:left() return self.last - self.at end

function Reader:has(bytes) return self.at + bytes <= self.kept end

function Reader:number(offset, bytes) return self.tvb(self.at + offset, bytes):le_uint() end

-- Its numbers by name, or nil if it is not all there. With a title it gets a branch of its own.
function Reader:take(struct, title)
  if not self:has(struct.bytes) then return nil end
  local tree = title and self.tree:add(self.tvb(self.at, struct.bytes), title) or self.tree
  local values = {}
  for _, member in ipairs(struct) do
    local range = self.tvb(self.at + member.at, member.bytes)
    tree:add_le(member.field, range)
    if member.flag then tree:add_le(member.flag, range) end
    values[member.name] = member.bytes == 8 and range:le_uint64():tonumber() or range:le_uint()
  end
  self.at = self.at + struct.bytes
  return values
end

function Reader:bytes(field, count)
  count = math.min(count or self:left(), self:left())
  local kept = math.min(count, self.kept - self.at)
  if kept > 0 then self.tree:add(field, self.tvb(self.at, kept)) end
  self.at = self.at + count
end

local function has_bit(flags, bit) return math.floor(flags / bit) % 2 == 1 end

local function take_message(reader)
  if not reader:has(MESSAGE.bytes) or not VERBS[reader:number(0, 1)] then return false end
  local message = reader:take(MESSAGE, "Message")
  if message.verb ~= 0 then
    if not reader:take(TARGET, "Target") then return false end
    if has_bit(message.flags, 8) and not reader:take(WHOLE, "All parts") then return false end
  end
  if has_bit(message.flags, 1) and not reader:take(IMMEDIATE) then return false end
  reader:bytes(fields.payload, message.length)
  return true
end

local function take_origin(reader) return reader:take(ORIGIN, "Sender's connection") end

-- Each decodes what follows the header, and returns words for the Info column.
local BODIES = {}

function BODIES.Connect(reader)
  local connect = take_origin(reader) and reader:take(CONNECT)
  local terms = connect and connect.fragment == 0 and reader:take(TERMS, "Terms")
  local offer = terms and reader:take(OFFER)
  reader:bytes(fields.payload)
  return offer and ("paths=%d mtu=%d"):format(offer.paths, terms.mtu)
end

function BODIES.Accept(reader)
  local terms = take_origin(reader) and reader:take(TERMS, "Terms")
  if not terms then return nil end
  reader:bytes(fields.payload)
  return ("mtu=%d"):format(terms.mtu)
end

function BODIES.Reject(reader)
  if reader:take(REJECT) then reader:bytes(fields.payload) end
end

-- Only the first segment of a message has its record, and none says whether it is the first.
function BODIES.Segment(reader)
  local segment = reader:take(SEGMENT)
  if not segment then return nil end
  reader:bytes(fields.payload)
  return ("number=%.0f message_bytes=%.0f"):format(segment.number, segment.front_bytes)
end

function BODIES.Bundle(reader)
  local bundle = reader:take(BUNDLE)
  if not bundle then return nil end
  local count = 0
  while take_message(reader) do count = count + 1 end
  return ("number=%.0f messages=%d"):format(bundle.number, count)
end

function BODIES.Piece(reader)
  local piece = reader:take(PIECE)
  if not piece then return nil end
  reader:bytes(fields.payload)
  return ("chunk=%.0f %s"):format(piece.chunk, piece.is_back == 0 and "front" or "back")
end

function BODIES.Probe(reader)
  local probe = take_origin(reader) and reader:take(PROBE)
  if not probe then return nil end
  while reader:take(SLOTS) do end
  return ("unanswered=%d"):format(probe.unanswered)
end

local SECTIONS = {
  { "segment_words", WORD, "Segments above the gap" },
  { "chunk_words", WORD, "Chunks above the gap" },
  { "lanes", LANE, "Lane" },
  { "arrivals", ARRIVAL, "Arrival" },
  { "grants", GRANT, "Grant" },
}

function BODIES.Report(reader)
  if not reader:has(REPORT.bytes) then return nil end
  local bytes = REPORT.bytes
  for i, section in ipairs(SECTIONS) do
    bytes = bytes + section[2].bytes * reader:number(REPORT.bytes - #SECTIONS + i - 1, 1)
  end
  if bytes ~= reader:left() then return nil end
  local report = reader:take(REPORT)
  for _, section in ipairs(SECTIONS) do
    for _ = 1, report[section[1]] do reader:take(section[2], section[3]) end
  end
  return ("delivered=%.0f chunks=%.0f grants=%d%s"):format(
    report.delivered, report.chunks, report.grants, report.held > 0 and " held" or "")
end

function BODIES.Close(reader)
  if take_origin(reader) then reader:take(CLOSE) end
end

function BODIES.Ping(reader)
  local ping = take_origin(reader) and reader:take(PING)
  return ping and ping.is_answer ~= 0 and "answer" or nil
end

function BODIES.Sizing(reader)
  local sizing = reader:take(SIZING)
  if not sizing then return nil end
  reader:bytes(fields.payload)
  return ("bytes=%d%s"):format(sizing.bytes, sizing.is_answer ~= 0 and " answer" or "")
end

-- The first frames that showed MPRUD over RDMA, and that showed a key in use.
local first_frame, first_sealed = math.huge, math.huge

function mprud.init() first_frame, first_sealed = math.huge, math.huge end

local function take_sealed(reader)
  reader.tree:add(fields.type, reader.tvb(reader.at, 1), ENCRYPTED)
  local seal = reader:left() >= SEAL_BYTES and reader:take(SEAL, "Seal")
  return seal and ("Encrypted %s"):format(SEAL_KINDS[seal.kind] or "") or TYPES[ENCRYPTED]
end

local function take_shared(reader, immediate, frame)
  local tree, tvb, at = reader.tree, reader.tvb, reader.at
  if not reader:has(8) then return "Data" end
  local kind, version = reader:number(0, 1), reader:number(1, 1)
  if kind >= 0x80 and version >= 0x80 then
    first_sealed = math.min(first_sealed, frame)
    return take_sealed(reader)
  end
  local name = TYPES[kind]
  if not name then return "Data" end
  tree:add(fields.type, tvb(at, 1), kind)
  tree:add(fields.version, tvb(at + 1, 1))
  tree:add(fields.path, tvb(at + 2, 1))
  tree:add(fields.stream, tvb(at + 3, 1))
  tree:add(fields.epoch, tvb(at + 3, 1))
  tree:add_le(fields.token, tvb(at + 4, 4))
  tree:add(fields.connection, immediate):set_generated()
  local words = ("%s path=%d"):format(name, reader:number(2, 1))
  reader.at = at + 8
  if version ~= VERSION then return ("%s of version %d"):format(name, version) end
  local more = BODIES[name] and BODIES[name](reader)
  return more and words .. " " .. more or words
end

-- A datagram to a lane has no header but its seal. A clear chunk may begin as a seal does.
local function take_datagram(reader, q_key, immediate, frame)
  if q_key == SHARED_Q_KEY then
    local words = take_shared(reader, immediate, frame)
    reader:bytes(fields.data)
    return words
  end
  local is_sealed = frame >= first_sealed and reader:left() >= SEAL_BYTES and reader:has(2) and
    reader:number(0, 2) == SEAL_ON_LANE
  local kind = reader:left() > (is_sealed and SEAL_BYTES or 0) and CHUNK or FILLER
  reader.tree:add(fields.type, kind):set_generated()
  reader.tree:add(kind == CHUNK and fields.chunk or fields.filler, immediate):set_generated()
  if is_sealed then reader:take(SEAL, "Seal") end
  reader:bytes(is_sealed and fields.data or fields.payload)
  return ("%s %.0f"):format(TYPES[kind], immediate)
end

local function show(pinfo, words)
  pinfo.cols.protocol = "MPRUD"
  pinfo.cols.info = words
end

-- The datagrams of one UDP payload, each with the places of its header and its own payload; or
-- nothing, if those bytes are not ours. A long payload lies at the far end of what is left.
local function unpack_at(tvb, at, last)
  local datagrams = {}
  while at + UDP_HEADER_BYTES <= math.min(last, tvb:len()) do
    local magic, from = tvb(at, 2):le_uint(), at + UDP_HEADER_BYTES
    local length = magic == LAST_IN_PACK and last - from or magic - FOLLOWED
    if length < 0 or from + length > last then return nil end
    local datagram = { header = at, from = from, length = length }
    datagrams[#datagrams + 1] = datagram
    if magic == LAST_IN_PACK then return datagrams end
    if length > MOST_SHORT_BYTES then
      at, last = from, last - length
      datagram.from = last
    else
      at = from + length
    end
  end
end

-- A capture on a host can hold many UDP payloads of one length as one, before the kernel or the
-- NIC has cut them up. Each header names the same source port.
local function unpack_batch(tvb)
  local bytes, all = tvb:raw(), tvb:reported_len()
  local mark = bytes:sub(3, 4)
  local found = bytes:find(mark, UDP_HEADER_BYTES + 3, true)
  while found do
    local length, datagrams = found - 3, {}
    for at = 0, tvb:len() - UDP_HEADER_BYTES, length do
      local pack = bytes:sub(at + 3, at + 4) == mark and unpack_at(tvb, at, math.min(at + length, all))
      if not pack then
        datagrams = nil
        break
      end
      for _, datagram in ipairs(pack) do datagrams[#datagrams + 1] = datagram end
    end
    -- The port's bytes may recur by chance, too near the end for a header.
    local rest = all % length
    if datagrams and (rest == 0 or rest >= UDP_HEADER_BYTES) then return datagrams end
    found = bytes:find(mark, found + 1, true)
  end
  return unpack_at(tvb, 0, all)
end

local function over_udp(tvb, pinfo, root)
  if tvb:len() < UDP_HEADER_BYTES then return false end
  local magic = tvb(0, 2):le_uint()
  local datagrams = (magic == LAST_IN_PACK or magic >= FOLLOWED) and unpack_batch(tvb)
  if not datagrams then return false end
  local first
  for _, one in ipairs(datagrams) do
    local next_to = one.from == one.header + UDP_HEADER_BYTES and one.length or 0
    local shown = math.min(UDP_HEADER_BYTES + next_to, tvb:len() - one.header)
    local tree = root:add(mprud, tvb(one.header, shown))
    local header =
      reader_of(tvb, one.header, UDP_HEADER_BYTES, tree):take(UDP, "In place of RoCE's headers")
    local reader = reader_of(tvb, one.from, one.length, tree)
    local words = take_datagram(reader, header.q_key, header.immediate, pinfo.number)
    tree:append_text(", " .. words)
    first = first or words
  end
  show(pinfo, #datagrams > 1 and ("%s, and %d more"):format(first, #datagrams - 1) or first)
  return true
end

local opcode_of = Field.new("infiniband.bth.opcode")
local pad_of = Field.new("infiniband.bth.padcnt")
local q_key_of = Field.new("infiniband.deth.q_key")
local immediate_of = Field.new("infiniband.immdt")

-- Nothing marks a chunk as ours, so it counts as one once the capture has shown MPRUD.
local function over_rdma(tvb, pinfo, root)
  local opcode, q_key, immediate = opcode_of(), q_key_of(), immediate_of()
  if not (opcode and q_key and immediate) or opcode.value ~= UD_SEND_WITH_IMMEDIATE then
    return false
  end
  q_key = q_key.range(0, 4):uint()
  if q_key == SHARED_Q_KEY then first_frame = math.min(first_frame, pinfo.number) end
  if pinfo.number < first_frame then return false end
  local tree = root:add(mprud, tvb())
  local reader = reader_of(tvb, 0, math.max(0, tvb:reported_len() - pad_of().value), tree)
  local words = take_datagram(reader, q_key, immediate.range(0, 4):uint(), pinfo.number)
  tree:append_text(", " .. words)
  show(pinfo, words)
  return true
end

-- A port's owner is asked before any heuristic. AFS owns the port of the manual's examples and
-- those after it, so there it gets only what is not ours.
local ports, owners = DissectorTable.get("udp.port"), {}

-- For those ports, and for "Decode As".
function mprud.dissector(tvb, pinfo, root)
  if over_udp(tvb, pinfo, root) then return tvb:len() end
  local owner = owners[pinfo.match_uint]
  return owner and owner:call(tvb, pinfo, root) or 0
end

for port = 7000, 7009 do
  owners[port] = ports:get_dissector(port)
  ports:add(port, mprud)
end
ports:add_for_decode_as(mprud)
mprud:register_heuristic("udp", over_udp)
mprud:register_heuristic("infiniband.payload", over_rdma)
