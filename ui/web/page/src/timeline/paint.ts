import { tickStep, ticks } from "d3-array";
import { rgb } from "d3-color";
import { moment } from "../format";
import type { Chart, Pick, Span, Timeline } from "../protocol";
import { hue } from "../theme";
import type { Axis, Pen } from "./canvas";

/** A timeline with its picture decoded, and the rows of pixels that each lane takes. */
export interface Scene extends Timeline {
  cells: Uint8Array;
  channels: number;
  /** Whether anything is drawn in each channel. */
  used: boolean[];
  boxes: Box[];
  height: number;
}

/** The regions lie from top to plot, and the calls from plot to bottom. */
export interface Box {
  top: number;
  plot: number;
  bottom: number;
}

const tallestLane = 150;
const leastOpenedLane = 20;
const regionBand = 15;

export function sceneOf(timeline: Timeline, room: number): Scene {
  const { lanes, columns } = timeline;
  const text = atob(timeline.picture);
  const cells = new Uint8Array(text.length);
  const channels = cells.length / (lanes.length * columns);
  const used: boolean[] = [];
  for (let i = 0; i < cells.length; i++) {
    cells[i] = text.charCodeAt(i);
    if (cells[i]) used[i % channels] = true;
  }
  for (const span of timeline.spans ?? []) used[span.category] = true;
  const least = lanes.some((lane) => lane.inner) ? leastOpenedLane : 1;
  const pitch = Math.max(Math.min(Math.floor(room / Math.max(lanes.length, 1)), tallestLane), least);
  const gap = pitch >= 30 ? 4 : pitch >= 8 ? 1 : 0;
  const boxes = lanes.map((lane, index) => ({
    top: index * pitch,
    plot: index * pitch + (lane.regions && pitch >= 2 * regionBand ? regionBand : 0),
    bottom: (index + 1) * pitch - gap,
  }));
  return { ...timeline, cells, channels, used, boxes, height: lanes.length * pitch };
}

export function columnAt(scene: Timeline, time: number): number {
  return Math.floor(((time - scene.from) / (scene.to - scene.from)) * scene.columns);
}

export function columnX(scene: Timeline, axis: Axis, column: number): number {
  return axis.x(scene.from + ((scene.to - scene.from) * column) / scene.columns);
}

/** The shares of one cell, from 0 to 255. The last two are of unselected calls and of time that was not probed. */
export function cellAt(scene: Scene, lane: number, column: number): Uint8Array {
  const start = (lane * scene.columns + column) * scene.channels;
  return scene.cells.subarray(start, start + scene.channels);
}

/** Lanes lower than this blend their categories, and taller ones stack them. */
const leastStack = 8;

export function paintPicture({ ink, colour, axis }: Pen, scene: Scene): void {
  const { columns, channels } = scene;
  if (scene.height === 0) return;
  const image = new ImageData(columns, scene.height);
  const gaps = new Path2D();
  const ground = rgb(colour("lane"));
  const colours = Array.from({ length: channels - 1 }, (_, channel) => rgb(colour(channel === channels - 2 ? "unselected" : hue(channel))));
  const pixels = new Uint32Array(image.data.buffer);
  const fill = (column: number, from: number, to: number, r: number, g: number, b: number) => {
    for (let y = Math.round(from); y < Math.round(to); y++) pixels[y * columns + column] = (255 << 24) | (b << 16) | (g << 8) | r;
  };
  for (const [lane, { plot, bottom }] of scene.boxes.entries()) {
    for (let column = 0; column < columns; column++) {
      const start = (lane * columns + column) * channels;
      let r = 0;
      let g = 0;
      let b = 0;
      let y = bottom;
      let busy = 0;
      for (let channel = 0; channel < channels - 1 && !scene.spans; channel++) {
        const share = (scene.cells[start + channel] ?? 0) / 255;
        const own = colours[channel];
        if (share === 0 || !own) continue;
        if (bottom - plot < leastStack) {
          r += share * (own.r - ground.r);
          g += share * (own.g - ground.g);
          b += share * (own.b - ground.b);
          busy += share;
        } else {
          const top = Math.max(y - share * (bottom - plot), plot);
          fill(column, top, y, own.r, own.g, own.b);
          y = top;
        }
      }
      // A blend grows with the root of the share, or a job that mostly computes would be too faint to read.
      const gain = busy > 0 ? Math.sqrt(Math.min(busy, 1)) / busy : 0;
      fill(column, plot, y, ground.r + gain * r, ground.g + gain * g, ground.b + gain * b);
      const unprobed = ((scene.cells[start + channels - 1] ?? 0) / 255) * (bottom - plot);
      const x = columnX(scene, axis, column);
      if (unprobed > 0) gaps.rect(x, plot, columnX(scene, axis, column + 1) - x, unprobed);
    }
  }
  const sheet = new OffscreenCanvas(columns, scene.height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  ink.imageSmoothingEnabled = false;
  ink.drawImage(sheet, axis.x(scene.from), 0, axis.x(scene.to) - axis.x(scene.from), scene.height);
  ink.fillStyle = hatching(ink, colour("hatch"));
  ink.fill(gaps);
}

function hatching(ink: CanvasRenderingContext2D, colour: string): CanvasPattern | string {
  const tile = new OffscreenCanvas(6, 6);
  const pen = tile.getContext("2d");
  if (!pen) return colour;
  pen.strokeStyle = colour;
  pen.stroke(new Path2D("M-1 7L7 -1M-1 1L1 -1M5 7L7 5"));
  return ink.createPattern(tile, "repeat") ?? colour;
}

export function label(ink: CanvasRenderingContext2D, text: string, from: number, to: number, y: number): void {
  const left = Math.max(from, 0) + 4;
  if (to - left > 20 && ink.measureText(text).width < to - left - 2) ink.fillText(text, left, y);
}

export function paintRegions({ ink, colour, axis }: Pen, scene: Scene): void {
  for (const [lane, { top, plot }] of scene.boxes.entries()) {
    for (const { name, from, to } of plot > top ? (scene.lanes[lane]?.regions ?? []) : []) {
      const [left, right] = [columnX(scene, axis, from), columnX(scene, axis, to)];
      ink.fillStyle = colour("region");
      ink.fillRect(left, top, right - left - 1, plot - top - 1);
      ink.fillStyle = colour("text");
      label(ink, name, left, right, (top + plot) / 2);
    }
  }
}

export function paintSpans({ ink, colour, axis }: Pen, scene: Scene, picked: Pick | undefined): void {
  const outlines = new Path2D();
  const running = (scene.running ?? []).map((span) => ({ ...span, op: `${span.op}, not returned` }));
  for (const span of [...(scene.spans ?? []), ...running].toSorted((a, b) => Number(a.nested ?? false) - Number(b.nested ?? false))) {
    const box = scene.boxes[span.lane];
    if (!box) continue;
    const left = Math.max(axis.x(span.start), -2);
    const width = Math.max(Math.min(axis.x(span.end), axis.width + 2) - left, 1);
    const top = span.nested ? (box.plot + box.bottom) / 2 : box.plot;
    ink.fillStyle = colour(span.selected ? hue(span.category) : "unselected");
    ink.fillRect(left, top, width > 4 ? width - 1 : width, box.bottom - top);
    ink.fillStyle = colour(span.selected ? "on-hue" : "muted");
    if (box.bottom - top >= 12) label(ink, span.op, left, left + width, (top + box.bottom) / 2);
    if (span.pid === picked?.pid && span.end === picked.end) outlines.rect(left - 1, top + 1, width + 1, box.bottom - top - 2);
  }
  ink.strokeStyle = colour("text");
  ink.lineWidth = 2;
  ink.stroke(outlines);
}

/** Finds the shortest call within a few pixels. */
export function spanAt(scene: Scene, axis: Axis, lane: number, x: number): Span | undefined {
  const near = scene.spans?.filter((span) => span.lane === lane && axis.x(span.start) - 2 <= x && x <= axis.x(span.end) + 2);
  return near?.sort((a, b) => a.end - a.start - (b.end - b.start))[0];
}

export function paintArrows({ ink, colour, axis }: Pen, scene: Scene): void {
  const middle = (lane: number) => ((scene.boxes[lane]?.plot ?? 0) + (scene.boxes[lane]?.bottom ?? 0)) / 2;
  ink.strokeStyle = ink.fillStyle = colour("text");
  ink.lineWidth = 1;
  ink.globalAlpha = Math.min(0.8, Math.max(0.2, 40 / scene.arrows.length));
  for (const arrow of scene.arrows) {
    const [x0, y0, x1, y1] = [axis.x(arrow.start), middle(arrow.from_lane), axis.x(arrow.end), middle(arrow.to_lane)];
    const barb = (turn: number) => {
      const angle = Math.atan2(y1 - y0, x1 - x0) + turn;
      return `L${x1 - 7 * Math.cos(angle)} ${y1 - 7 * Math.sin(angle)}`;
    };
    ink.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
    ink.fill(new Path2D(`M${x1} ${y1}${barb(0.4)}${barb(-0.4)}Z`));
  }
  ink.globalAlpha = 1;
}

export function paintRuler({ ink, colour, axis }: Pen, height: number): void {
  const { from, to } = axis.window;
  const count = Math.max(axis.width / 130, 2);
  for (const time of ticks(from, to, count)) {
    const x = Math.floor(axis.x(time));
    ink.fillStyle = colour("border");
    ink.fillRect(x, 3, 1, height);
    ink.fillStyle = colour("muted");
    label(ink, moment(time, tickStep(from, to, count)), x, axis.width, height / 2);
  }
}

export function paintChart({ ink, colour, axis }: Pen, scene: Timeline, chart: Chart, height: number): void {
  ink.fillStyle = colour("lane");
  ink.fillRect(0, 0, axis.width, height);
  ink.lineWidth = 1.25;
  ink.lineJoin = "round";
  for (const [index, { values, category }] of chart.series.entries()) {
    const [line, area] = [new Path2D(), new Path2D()];
    for (const [column, value] of values.entries()) {
      if (value < 0) continue;
      const [left, right] = [columnX(scene, axis, column), columnX(scene, axis, column + 1)];
      const y = height - 1 - (value / chart.max) * (height - 8);
      if ((values[column - 1] ?? -1) < 0) line.moveTo(left, y);
      line.lineTo((left + right) / 2, y);
      area.rect(left, y, right - left, height - y);
    }
    ink.strokeStyle = ink.fillStyle = colour(hue(category ?? index));
    ink.stroke(line);
    ink.globalAlpha = chart.series.length === 1 || category !== undefined ? 0.15 : 0;
    ink.fill(area);
    ink.globalAlpha = 1;
  }
}
