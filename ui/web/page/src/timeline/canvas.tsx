import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { elapsed, period } from "../format";
import type { Size } from "../parts/common";
import { hideTip, showTip } from "../parts/tooltip";
import type { Range } from "../protocol";
import { palette, useTheme } from "../theme";

/** Maps a window of time to the pixels of a width. */
export class Axis {
  constructor(
    readonly window: Range,
    readonly width: number,
  ) {}

  x(time: number): number {
    return ((time - this.window.from) / (this.window.to - this.window.from)) * this.width;
  }

  time(x: number): number {
    return Math.round(this.window.from + (x / this.width) * (this.window.to - this.window.from));
  }
}

export interface Pen {
  ink: CanvasRenderingContext2D;
  colour: (name: string) => string;
  axis: Axis;
}

interface Props extends Size {
  axis: Axis;
  draw: (pen: Pen) => void;
  /** It is drawn again when one of these changes. */
  content: unknown[];
}

export function Canvas({ width, height, axis, draw, content }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const theme = useTheme();
  useLayoutEffect(() => {
    const ink = canvas.current?.getContext("2d");
    if (!ink) return;
    ink.canvas.width = Math.round(width * devicePixelRatio);
    ink.canvas.height = Math.round(height * devicePixelRatio);
    ink.scale(devicePixelRatio, devicePixelRatio);
    ink.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    ink.textBaseline = "middle";
    draw({ ink, colour: palette(), axis });
  }, [width, height, theme, axis.window.from, axis.window.to, ...content]);
  return <canvas ref={canvas} style={{ width: `${width}px`, height: `${height}px` }} />;
}

export interface Point {
  x: number;
  y: number;
}

interface BrushProps {
  axis: Axis;
  selected: Partial<Range>;
  /** The ends of a brush snap to these. */
  stops: number[];
  onBrush: (range: Range) => void;
  onClick?: (at: Point, click: MouseEvent) => void;
  onPan?: (window: Range) => void;
  describe?: (at: Point) => string[];
  /** For an axis that is not one of time. */
  describeRange?: (range: Range) => string[];
}

const describeTime = ({ from, to }: Range) => [elapsed(to - from), period(from, to)];

const leastDrag = 4;
const snapPixels = 6;

/** Lies over a plot, shows the selected range, and lets a drag choose another. With Shift, a drag pans. */
export function Brush({ axis, selected, stops, onBrush, onClick, onPan, describe, describeRange = describeTime }: BrushProps) {
  const [drag, setDrag] = useState<{ axis: Axis; from: number; to: number; pans: boolean }>();
  const pointOf = (event: PointerEvent): Point => {
    const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
    return { x: Math.min(Math.max(event.clientX - box.left, 0), axis.width), y: event.clientY - box.top };
  };
  const snapped = (a: number, b: number, by: Axis): Range => {
    const snap = (x: number) => stops.find((stop) => Math.abs(by.x(stop) - x) <= Math.min(snapPixels, Math.abs(a - b) / 3)) ?? by.time(x);
    return { from: snap(Math.min(a, b)), to: snap(Math.max(a, b)) };
  };
  const move = (event: PointerEvent) => {
    const at = pointOf(event);
    if (!drag) return showTip(event, describe?.(at) ?? []);
    setDrag({ ...drag, to: at.x });
    if (drag.pans) return onPan?.({ from: drag.axis.time(drag.from - at.x), to: drag.axis.time(drag.from - at.x + axis.width) });
    showTip(event, describeRange(snapped(drag.from, at.x, drag.axis)));
  };
  const release = (event: PointerEvent) => {
    const at = pointOf(event);
    setDrag(undefined);
    hideTip();
    if (drag && Math.abs(at.x - drag.from) < leastDrag) onClick?.(at, event);
    else if (drag && !drag.pans) onBrush(snapped(drag.from, at.x, drag.axis));
  };
  const press = (event: PointerEvent) => {
    if (event.button !== 0) return;
    (event.currentTarget as HTMLElement).setPointerCapture(event.pointerId);
    const { x } = pointOf(event);
    setDrag({ axis, from: x, to: x, pans: event.shiftKey && onPan !== undefined });
  };
  const shown = drag && !drag.pans && Math.abs(drag.to - drag.from) >= leastDrag ? snapped(drag.from, drag.to, drag.axis) : selected;
  const clamp = (x: number) => Math.min(Math.max(x, 0), axis.width);
  return (
    <div class="brush" onPointerDown={press} onPointerMove={move} onPointerUp={release} onPointerLeave={hideTip}>
      {Boolean(shown.from) && <i class="before" style={{ width: `${clamp(axis.x(shown.from ?? 0))}px` }} />}
      {Boolean(shown.to) && <i class="after" style={{ left: `${clamp(axis.x(shown.to ?? 0))}px` }} />}
    </div>
  );
}
