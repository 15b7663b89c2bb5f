import { About, AtLeast, type Certainty, type Metric } from "./protocol";

export type Format = (value: number) => string;

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const whole: Format = (value) => grouped.format(value);

function scaled(value: number, step: number, units: string[]): string {
  let index = 0;
  let rest = value;
  for (; rest >= 999.5 && index < units.length - 1; index++) rest /= step;
  const digits = Number.isInteger(rest) || rest >= 99.95 ? 0 : rest >= 9.995 ? 1 : 2;
  return `${rest.toFixed(digits)}${units[index]}`;
}

export const compact: Format = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);
export const size: Format = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
export const rate: Format = (bytes) => `${size(bytes)}/s`;
export const percent: Format = (share) => `${(100 * share).toFixed(1)}%`;

export const duration: Format = (seconds) => {
  if (seconds === 0) return "0 s";
  if (seconds >= 7200) return `${(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 999.5) return `${(seconds / 60).toFixed(1)} min`;
  return scaled(Math.round(seconds * 1e9), 1000, [" ns", " µs", " ms", " s"]);
};

export const elapsed: Format = (nanoseconds) => duration(nanoseconds / 1e9);

/** A moment, with enough digits to tell it from one that is a step away. */
export function moment(nanoseconds: number, step: number): string {
  const digits = Math.min(Math.max(Math.ceil(9 - Math.log10(Math.max(step, 1)) - 1e-9), 0), 9);
  return `${(nanoseconds / 1e9).toFixed(digits)} s`;
}

export function period(from: number, to: number): string {
  const step = (to - from) / 100;
  return `${moment(from, step)} – ${moment(to, step)}`;
}

export const metricFormats: Record<Metric, Format> = { bytes: size, count: whole, seconds: duration };

const unitFormats: Record<string, Format> = {
  "bytes/s": rate,
  bytes: size,
  ratio: percent,
  hertz: (value) => scaled(value, 1000, [" Hz", " kHz", " MHz", " GHz"]),
  watts: (value) => scaled(value, 1000, [" W", " kW"]),
};

export function inUnit(unit: string): Format {
  return unitFormats[unit] ?? ((value) => `${value.toFixed(2)} ${unit}`);
}

/** Puts before a figure how it was obtained, as the terminal does. A lower bound of nothing says nothing. */
export function marked(value: number, certainty: Certainty | undefined, format: Format): string {
  if (certainty === AtLeast) return value === 0 ? "?" : `≥${format(value)}`;
  return certainty === About ? `~${format(value)}` : format(value);
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${whole(count)} ${count === 1 ? noun : nouns}`;
}

export function words(name: string): string {
  return name.replaceAll("_", " ");
}

export function siteText({ file, offset }: { file?: string; offset?: number }): string {
  return file ? `${file.split("/").at(-1)}+0x${(offset ?? 0).toString(16)}` : "";
}
