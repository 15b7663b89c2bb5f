import { useMemo } from "preact/hooks";
import type { Group } from "../protocol";
import { heat, useTheme } from "../theme";
import { type Size, Sized } from "./common";
import { pressable, tip } from "./tooltip";

export interface Titles {
  from: string;
  to: string;
}

/** How a cell is drawn. One that is too small for its text shows its sign. */
export interface Look {
  value: number;
  fill: string;
  ink: string;
  text: string;
  sign: string;
}

export function heatLook(level: number): { fill: string; ink: string } {
  return { fill: heat(level), ink: level > 0.5 ? "on-hot" : "on-cold" };
}

interface Props<End, Cell> {
  ends: End[];
  cells: Cell[];
  titles: Titles;
  look: (cell: Cell) => Look;
  lines: (cell: Cell) => string[];
  onCell?: (cell: Cell, click: MouseEvent) => void;
  onEnd?: (end: End, click: MouseEvent) => void;
  /** It is drawn again when one of these changes. */
  content: unknown[];
}

type Joint = { from: number; to: number };

/** A square of cells between some ends, in what room there is. */
export function Grid<End extends Group, Cell extends Joint>(props: Props<End, Cell>) {
  return <Sized>{(size) => <SteadyGrid {...props} {...size} />}</Sized>;
}

/** The cells are thousands, so they are not gone through again until they change. */
function SteadyGrid<End extends Group, Cell extends Joint>(props: Props<End, Cell> & Size) {
  const theme = useTheme();
  return useMemo(() => <Cells {...props} />, [props.width, props.height, theme, ...props.content]);
}

const largestCell = 130;
const characterWidth = 6.5;

function Cells<End extends Group, Cell extends Joint>(props: Props<End, Cell> & Size) {
  const { ends, cells, titles, look, lines, onCell, onEnd, width, height } = props;
  const short = (end: End) => end.label.replace(/–.*/, "");
  const labelWidth = characterWidth * Math.max(...ends.map((end) => short(end).length));
  const [left, top] = [labelWidth + 26, 36];
  const step = Math.max(Math.min((width - left - 4) / ends.length, (height - top - 2) / ends.length, largestCell), 1);
  const side = step * ends.length;
  const every = (room: number) => 2 ** Math.max(Math.ceil(Math.log2(room / step)), 0);
  const gap = step > 12 ? 1 : 0;
  return (
    <svg width={width} height={height} role="img" aria-label={`${titles.from} against ${titles.to}`}>
      <g transform={`translate(${left + Math.max((width - left - side) / 2 - left / 4, 0)} ${top + (height - top - side) / 2})`}>
        <rect width={side} height={side} class="ground" />
        <text x={side / 2} y={-26} class="title middle">
          {titles.to}
        </text>
        <text transform={`translate(${10 - left} ${side / 2}) rotate(-90)`} class="title middle">
          {titles.from}
        </text>
        {ends.map((end, index) => (
          <g key={end.label} {...(onEnd && pressable((click) => onEnd(end, click), -1))}>
            {index % every(14) === 0 && (
              <text x={-6} y={(index + 0.5) * step} class="end">
                {short(end)}
              </text>
            )}
            {index % every(labelWidth + 4) === 0 && (
              <text x={(index + 0.5) * step} y={-9} class="middle">
                {short(end)}
              </text>
            )}
          </g>
        ))}
        {cells.map((cell) => {
          const route = `${ends[cell.from]?.label} → ${ends[cell.to]?.label}`;
          const [x, y] = [cell.to * step, cell.from * step];
          const { value, fill, ink, text, sign } = look(cell);
          const shown = step >= Math.min(characterWidth * text.length + 4, 56) ? text : step >= 12 && sign;
          return (
            <g
              key={route}
              data-route={route}
              data-value={value}
              {...(onCell && pressable((click) => onCell(cell, click), ends.length > 8 ? -1 : 0))}
              {...tip(() => [route, ...lines(cell)])}
            >
              <rect x={x + gap} y={y + gap} width={step - 2 * gap} height={step - 2 * gap} rx={2 * gap} style={{ fill }} />
              {shown && (
                <text x={x + step / 2} y={y + step / 2} class={`middle ${ink}`}>
                  {shown}
                </text>
              )}
            </g>
          );
        })}
      </g>
    </svg>
  );
}
