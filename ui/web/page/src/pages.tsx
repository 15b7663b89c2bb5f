import type { ComponentChildren } from "preact";
import type { Context } from "./context";
import { TimelinePanel } from "./timeline/timeline";
import { FunctionsPanel, RegionsPanel, SitesPanel } from "./views/calls";
import { ChordPanel } from "./views/chord";
import { EventPanel } from "./views/event";
import { DeviceMatrix, PairMatrix, RoutesPanel } from "./views/matrix";
import { AccuracyPanel, FindingsPanel, MovementPanel, RanksPanel, Tiles } from "./views/overview";
import { PathsPanel } from "./views/sankey";
import { SizesPanel } from "./views/sizes";
import { TopologyPanel } from "./views/topology";

export interface Tab {
  name: string;
  title: string;
}

export interface Page<Given = Context> extends Tab {
  draw: (context: Given) => ComponentChildren;
}

/** The tabs, in the order of their number keys. A panel that has nothing to show leaves its room to the others. */
export const pages: [Page, ...Page[]] = [
  {
    name: "overview",
    title: "Overview",
    draw: (context) => (
      <>
        <Tiles {...context} />
        <FindingsPanel {...context} />
        <div class="row tall">
          <TimelinePanel {...context} charts={1} />
          <PairMatrix {...context} />
        </div>
        <div class="row">
          <MovementPanel {...context} />
          <RanksPanel {...context} />
        </div>
        <AccuracyPanel {...context} />
      </>
    ),
  },
  {
    name: "timeline",
    title: "Timeline",
    draw: (context) => (
      <div class="row tall">
        <TimelinePanel {...context} charts={3} />
        {context.state.call && <EventPanel call={context.state.call} />}
      </div>
    ),
  },
  {
    name: "communication",
    title: "Communication",
    draw: (context) => (
      <>
        <div class="row taller">
          <PairMatrix {...context} />
          <ChordPanel {...context} />
          <DeviceMatrix {...context} />
        </div>
        <div class="row">
          <RoutesPanel {...context} />
          <MovementPanel {...context} />
        </div>
      </>
    ),
  },
  {
    name: "hardware",
    title: "Hardware",
    draw: (context) => (
      <>
        <div class="row tall">
          <TopologyPanel {...context} />
        </div>
        <div class="row tall">
          <TimelinePanel {...context} charts={5} chartsOnly />
        </div>
      </>
    ),
  },
  {
    name: "calls",
    title: "Calls",
    draw: (context) => (
      <>
        <div class="row tall">
          <FunctionsPanel {...context} />
          <SizesPanel {...context} />
        </div>
        <div class="row">
          <SitesPanel {...context} />
          <RegionsPanel {...context} />
        </div>
      </>
    ),
  },
  {
    name: "paths",
    title: "Call paths",
    draw: (context) => (
      <div class="row taller">
        <PathsPanel {...context} />
      </div>
    ),
  },
];
