import { interpolateRgb, piecewise } from "d3-interpolate";
import { interpolateYlGnBu } from "d3-scale-chromatic";
import { useEffect, useState } from "preact/hooks";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

function apply(): void {
  root.dataset.theme = localStorage.getItem("dmbpf-theme") ?? (prefersDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

prefersDark.addEventListener("change", apply);
apply();

export function switchTheme(): void {
  localStorage.setItem("dmbpf-theme", root.dataset.theme === "dark" ? "light" : "dark");
  apply();
}

export function useTheme(): string | undefined {
  const [theme, setTheme] = useState(root.dataset.theme);
  useEffect(() => {
    const update = () => setTheme(root.dataset.theme);
    addEventListener("theme", update);
    return () => removeEventListener("theme", update);
  }, []);
  return theme;
}

/** Gives the style sheet's colours to a canvas. */
export function palette(): (name: string) => string {
  const style = getComputedStyle(root);
  const known: Record<string, string> = {};
  return (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
}

const hues = 8;

/** The name of the colour for a category, or for one of any other series. */
export function hue(index: number): string {
  return `hue${index % hues}`;
}

/** The colour of a value from 0 to 1: the further from the background, the more. */
export function heat(level: number): string {
  return interpolateYlGnBu(root.dataset.theme === "dark" ? 0.88 - 0.78 * level : 0.2 + 0.72 * level);
}

const lightGlow = piecewise(interpolateRgb, ["#cfd6e2", "#f7d070", "#f59038", "#dc3a24", "#8f0426"]);
const darkGlow = piecewise(interpolateRgb, ["#3b4458", "#84407a", "#d4504a", "#f79a2a", "#f8ec6a"]);

/** The colour of a delay from 0 to 1: grey for none. */
export function glow(level: number): string {
  return (root.dataset.theme === "dark" ? darkGlow : lightGlow)(level);
}

/** The colour of a difference from -1 to 1. */
export function shift(level: number): string {
  return `color-mix(in srgb, var(--${level < 0 ? "less" : "more"}) ${Math.round(100 * Math.min(Math.abs(level), 1))}%, var(--region))`;
}

/** Places values on a logarithmic scale from 0 to 1, which spans at least a factor of ten. */
export function logScale(values: number[]): { least: number; most: number; level: (value: number) => number } {
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  const least = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), most / 10);
  return { least, most, level: (value) => (value > 0 ? Math.log(value / least) / Math.log(most / least) : 0) };
}
