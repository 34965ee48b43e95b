# Builds the sketch with Debian's gcc-avr, avr-libc and arduino-core-avr. `make flash` needs avrdude.

ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
BUILD ?= build
PORT ?= /dev/ttyACM0

CORE := $(ARDUINO)/cores/arduino
CORE_C := hooks wiring wiring_analog wiring_digital
CORE_CPP := HardwareSerial HardwareSerial0 Print abi main
OBJECTS := $(patsubst %,$(BUILD)/%.o,enose_mega $(CORE_C) $(CORE_CPP))
FLAGS := -mmcu=atmega2560 -DF_CPU=16000000L -Os -ffunction-sections -fdata-sections \
	-I$(CORE) -I$(ARDUINO)/variants/mega
CXX_FLAGS := $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics

$(BUILD)/enose_mega.hex: $(BUILD)/enose_mega.elf
	avr-objcopy -O ihex -R .eeprom $< $@

$(BUILD)/enose_mega.elf: $(OBJECTS)
	avr-gcc $(FLAGS) -Wl,--gc-sections $^ -o $@ -lm

$(BUILD)/enose_mega.o: enose_mega/enose_mega.ino | $(BUILD)
	avr-g++ $(CXX_FLAGS) -Wall -Wextra -Werror -x c++ -c $< -o $@

$(BUILD)/%.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(CXX_FLAGS) -c $< -o $@

$(BUILD)/%.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(FLAGS) -c $< -o $@

$(BUILD):
	mkdir -p $@

.PHONY: flash
flash: $(BUILD)/enose_mega.hex
	avrdude -p atmega2560 -c wiring -P $(PORT) -b 115200 -D -U flash:w:$<:i
