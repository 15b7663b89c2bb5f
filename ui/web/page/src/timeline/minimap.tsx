import { useMemo } from "preact/hooks";
import { useAnswer } from "../connection";
import { refresh } from "../context";
import { elapsed } from "../format";
import { type Size, Sized } from "../parts/common";
import type { Status } from "../protocol";
import { change, type State } from "../state";
import { Axis, Brush, Canvas } from "./canvas";
import { paintPicture, sceneOf } from "./paint";
import { fixedWindow, showWindow } from "./window";

interface Props {
  state: State;
  status: Status;
}

/** The whole history in one strip, on every page. */
export function Minimap(props: Props) {
  return (
    <div class="minimap" title="The whole trace. Drag to select a range.">
      <span>{elapsed(props.status.start)}</span>
      <Sized>{(size) => <Strip {...props} {...size} />}</Sized>
      <span>{elapsed(props.status.end)}</span>
    </div>
  );
}

function Strip({ state, status, width, height }: Props & Size) {
  const query = { selection: {}, from: 0, to: 0, columns: Math.ceil(width / 3), lanes: 1, sketch: true };
  const { data } = useAnswer("minimap", query, refresh(status, 0, 500));
  const scene = useMemo(() => data && sceneOf(data, height), [data, height]);
  const axis = new Axis({ from: status.start, to: status.end }, width);
  const { from, to } = fixedWindow(state, status);
  const centre = (time: number) => showWindow({ from: time - (to - from) / 2, to: time + (to - from) / 2 }, status);
  return (
    <>
      <Canvas {...{ width, height, axis }} content={[scene]} draw={(pen) => scene && paintPicture(pen, scene)} />
      <Brush
        axis={axis}
        selected={state.selection}
        stops={data?.stops ?? []}
        onBrush={(range) => change({ selection: { ...state.selection, ...range }, zoom: range })}
        onClick={({ x }) => centre(axis.time(x))}
      />
      <i class="window" style={{ left: `${axis.x(from)}px`, width: `${axis.x(to) - axis.x(from)}px` }} />
    </>
  );
}
