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

/** Places values on a logarithmic scale from 0 to 1, which spans at least a factor of ten. */
export function logScale(values: number[]): { least: number; most: number; level: (value: number) => number } {
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  const least = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), most / 10);
  return { least, most, level: (value) => (value > 0 ? Math.log(value / least) / Math.log(most / least) : 0) };
}
