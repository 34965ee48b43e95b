// Reference firmware for an Arduino Mega 2560: samples A0 to A15, runs two valves, and speaks the
// binary protocol of docs/wire.md. The valves stay shut until the host sends a timing.

#include <Arduino.h>

#define RATE_HZ 100
#define TEXT(x) #x
#define TEXT_OF(x) TEXT(x)

const uint8_t CHANNELS = 16;
const uint8_t SAMPLE_VALVE = 7, PURGE_VALVE = 8;  // high is open
const char HELLO_JSON[] =
    "{\"channels\":[\"s1\",\"s2\",\"s3\",\"s4\",\"s5\",\"s6\",\"s7\",\"s8\",\"s9\",\"s10\",\"s11\","
    "\"s12\",\"s13\",\"s14\",\"s15\",\"s16\"],"
    "\"rate_hz\":" TEXT_OF(RATE_HZ) ",\"units\":\"counts\"}";

const uint32_t PERIOD_US = 1000000UL / RATE_HZ;
const uint32_t CRC_RESIDUE = 0x2144DF1C;
const uint8_t VERSION = 1;
enum Kind : uint8_t { HELLO = 1, READINGS = 2, TIMING = 4 };
enum Phase : uint8_t { BASELINE, SAMPLE, PURGE, NO_VALVES = 0xFF };

// The AVR is little-endian and pads nothing, so these are the bytes on the wire.
struct Header { uint8_t sync[2], version, kind; uint16_t length; uint8_t check; };
struct Readings { uint8_t phase; uint32_t sequence; float values[CHANNELS]; };
struct Timing { uint32_t milliseconds[3]; };  // for each phase
struct TimingFrame { Header header; Timing timing; uint32_t crc; };

Readings readings = {NO_VALVES, 0, {}};
Timing requested, running;
uint32_t samplesInPhase, dueAt;

// Frames wait here, so that a hello never delays a sample. The indices wrap by themselves.
uint8_t outbox[256], outboxHead, outboxTail;

uint32_t crc32(uint32_t crc, const void *data, size_t size) {
  crc = ~crc;
  for (const uint8_t *byte = (const uint8_t *)data; size--; byte++) {
    crc ^= *byte;
    for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xEDB88320 : crc >> 1;
  }
  return ~crc;
}

void transmit() {
  while (outboxTail != outboxHead && Serial.availableForWrite()) Serial.write(outbox[outboxTail++]);
}

void queue(const void *data, size_t size) {
  for (const uint8_t *byte = (const uint8_t *)data; size--; byte++) {
    while (uint8_t(outboxHead + 1) == outboxTail) transmit();
    outbox[outboxHead++] = *byte;
  }
  transmit();
}

void sendFrame(Kind kind, const void *payload, uint16_t length) {
  const uint8_t check = VERSION ^ kind ^ lowByte(length) ^ highByte(length);
  const Header header = {{0xF5, 0xFA}, VERSION, kind, length, check};
  queue(&header, sizeof header);
  queue(payload, length);
  const uint32_t crc = crc32(crc32(CRC_RESIDUE, &header, sizeof header), payload, length);
  queue(&crc, sizeof crc);
}

// Slides a frame-sized window over what arrives, so no noise can put it out of step.
void receive() {
  static TimingFrame frame;
  uint8_t *window = (uint8_t *)&frame;
  if (!Serial.available()) return;
  memmove(window, window + 1, sizeof frame - 1);
  window[sizeof frame - 1] = Serial.read();
  const Header &header = frame.header;
  if (header.sync[0] == 0xF5 && header.version == VERSION && header.kind == TIMING &&
      crc32(CRC_RESIDUE, &frame, sizeof frame) == CRC_RESIDUE) {
    requested = frame.timing;
  }
}

// A new timing takes over during the baseline, so it never cuts an exposure or a purge short.
void runValves() {
  uint8_t &phase = readings.phase;
  if (phase == BASELINE || phase == NO_VALVES) {
    running = requested;
    phase = running.milliseconds[SAMPLE] ? BASELINE : NO_VALVES;
  }
  if (phase == NO_VALVES) {
    samplesInPhase = 0;
  } else {
    while (uint64_t(samplesInPhase) * PERIOD_US >= uint64_t(running.milliseconds[phase]) * 1000) {
      phase = (phase + 1) % 3;
      samplesInPhase = 0;
    }
    samplesInPhase++;
  }
  digitalWrite(SAMPLE_VALVE, phase == SAMPLE);
  digitalWrite(PURGE_VALVE, phase == PURGE);
}

void sample() {
  for (uint8_t channel = 0; channel < CHANNELS; channel++) {
    analogRead(A0 + channel);  // lets the converter settle after the last channel
    readings.values[channel] = analogRead(A0 + channel);
    transmit();
  }
}

void setup() {
  pinMode(SAMPLE_VALVE, OUTPUT);
  pinMode(PURGE_VALVE, OUTPUT);
  Serial.begin(115200);
  dueAt = micros();
}

void loop() {
  receive();
  transmit();
  if (int32_t(micros() - dueAt) < 0) return;
  dueAt += PERIOD_US;
  runValves();
  sample();
  if (readings.sequence % RATE_HZ == 0) sendFrame(HELLO, HELLO_JSON, sizeof HELLO_JSON - 1);
  sendFrame(READINGS, &readings, sizeof readings);
  readings.sequence++;
}
