// Runs firmware on simavr's ATmega2560: mega FIRMWARE.elf MILLISECONDS OUTPUT
// Input A<n> is held at 250 (n + 1) mV. From 200 ms on, standard input is sent to the UART, a byte
// a millisecond. What the UART sends goes to OUTPUT, and events with their times to standard error.

#include <stdio.h>
#include <stdlib.h>

#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>

#define CYCLES_PER_MS 16000
#define ADCSRB 0x7B
#define ADMUX 0x7C

static avr_t *avr;

static void on_byte(avr_irq_t *irq, uint32_t value, void *output) { fputc(value, output); }

static void on_event(avr_irq_t *irq, uint32_t value, void *name) {
  fprintf(stderr, "event %s %u %f\n", (char *)name, value, (double)avr->cycle / CYCLES_PER_MS);
}

// simavr 1.6 keeps the voltages of only eight inputs. So every input is wired to its first one,
// which gets the voltage of whichever input the firmware has selected.
static void on_conversion(avr_irq_t *irq, uint32_t value, void *unused) {
  int input = (avr->data[ADMUX] & 7) | (avr->data[ADCSRB] & 8);
  avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), 250 * (input + 1));
  if (input == 0) on_event(irq, 1, "A0");
}

static void join_inputs(void) {
  avr_io_t *io = avr->io_port;
  while (io->irq_ioctl_get != AVR_IOCTL_ADC_GETIRQ) io = io->next;
  avr_adc_mux_t *modes = ((avr_adc_t *)io)->muxmode;
  for (int mode = 0; mode < 64; mode++) {
    if (modes[mode].kind == ADC_MUX_SINGLE) modes[mode].src = 0;
  }
}

static void watch(uint32_t device, int index, avr_irq_notify_t callback, void *argument) {
  avr_irq_register_notify(avr_io_getirq(avr, device, index), callback, argument);
}

int main(int argc, char **argv) {
  elf_firmware_t firmware = {0};
  FILE *output = argc == 4 ? fopen(argv[3], "wb") : NULL;
  if (!output || elf_read_firmware(argv[1], &firmware)) return 2;
  avr = avr_make_mcu_by_name("atmega2560");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = 1000 * CYCLES_PER_MS;
  avr->vcc = avr->avcc = avr->aref = 5000;

  uint32_t no_flags = 0;  // neither echo to the console nor sleep while polling
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
  watch(AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT, on_byte, output);
  watch(AVR_IOCTL_IOPORT_GETIRQ('H'), 4, on_event, "sample");  // D7
  watch(AVR_IOCTL_IOPORT_GETIRQ('H'), 5, on_event, "purge");   // D8
  watch(AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER, on_conversion, NULL);
  join_inputs();

  for (long ms = 0, end = atol(argv[2]); ms < end; ms++) {
    int byte = ms < 200 ? EOF : getchar();
    if (byte != EOF) {
      avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
    }
    while (avr->cycle < (ms + 1) * CYCLES_PER_MS) {
      if (avr_run(avr) >= cpu_Done) return 1;
    }
  }
  return fclose(output);
}
