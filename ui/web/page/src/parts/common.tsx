import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Format, marked, metricFormats, whole } from "../format";
import { About, type Amount, type Certainty, type Metric } from "../protocol";
import { heat, hue, useTheme } from "../theme";

interface PanelProps {
  name: string;
  title: string;
  note?: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ name, title, note, tools, children }: PanelProps) {
  return (
    <section class={`panel ${name}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <p title={note}>{note}</p>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

const meanings = ["", "at least", "estimated"];

/** A number with its mark. Every figure on the page is one of these, or goes through `marked`. */
export function Figure(props: { value: number; mark?: Certainty; format: Format; name?: string; bounds?: string }) {
  const { value, mark, format, name, bounds } = props;
  const title = [meanings[mark ?? 0], Number.isInteger(value) ? whole(value) : format(value), bounds].filter(Boolean).join(" ");
  return (
    <data value={value} class={mark ? "inexact" : undefined} data-name={name} title={title}>
      {marked(value, mark, format)}
    </data>
  );
}

function boundsText({ bounds, marks }: Amount, metric: Metric): string {
  const [low, high] = metric === "count" ? [bounds?.count_low, bounds?.count_high] : [bounds?.bytes_low, bounds?.bytes_high];
  if (metric === "seconds" || marks?.[metric] !== About || low === undefined) return "";
  const format = metricFormats[metric];
  return typeof high === "number" ? `(${format(low)} – ${format(high)})` : `(at least ${format(low)})`;
}

export function AmountFigure({ of, metric }: { of: Amount; metric: Metric }) {
  return (
    <Figure value={of[metric]} mark={of.marks?.[metric]} format={metricFormats[metric]} name={metric} bounds={boundsText(of, metric)} />
  );
}

export function amountLines(of: Amount, noun: string): string[] {
  const text = (metric: Metric) => `${marked(of[metric], of.marks?.[metric], metricFormats[metric])} ${boundsText(of, metric)}`.trim();
  return [text("bytes"), `${text("count")} ${noun}`, `${text("seconds")} in the calls`];
}

export function Swatch({ index }: { index: number }) {
  return <i class="swatch" style={{ background: `var(--${hue(index)})` }} />;
}

/** A legend for a scale of colours from 0 to 1. */
export function Ramp({ from, to, colour }: { from: string; to: string; colour: (level: number) => string }) {
  useTheme();
  const stops = [0, 0.25, 0.5, 0.75, 1].map(colour).join();
  return (
    <div class="heat-legend">
      {from}
      <i style={{ background: `linear-gradient(to right, ${stops})` }} />
      {to}
    </div>
  );
}

export function HeatLegend({ least, most, format }: { least: number; most: number; format: Format }) {
  return <Ramp from={format(least)} to={`${format(most)} (logarithmic)`} colour={heat} />;
}

export function Choice<T extends string>({ options, value, set }: { options: [T, string][]; value: T; set: (value: T) => void }) {
  return (
    <div class="choice">
      {options.map(([option, label]) => (
        <button type="button" key={option} aria-pressed={option === value} onClick={() => set(option)}>
          {label}
        </button>
      ))}
    </div>
  );
}

export interface Size {
  width: number;
  height: number;
}

/** Fills what room there is, and draws its content for that size. */
export function Sized({ children }: { children: (size: Size) => ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<Size>();
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const observer = new ResizeObserver(() => setSize({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return (
    <div class="sized" ref={box}>
      <div>{size && size.width > 0 && children(size)}</div>
    </div>
  );
}
