const box = document.createElement("div");
box.className = "tooltip";
box.hidden = true;
document.body.append(box);

/** Shows lines of plain text beside the pointer; the first is the heading. */
export function showTip(event: MouseEvent, lines: string[]): void {
  box.textContent = lines.join("\n");
  box.hidden = lines.length === 0;
  const left = event.clientX + 14 + box.offsetWidth > innerWidth ? event.clientX - 14 - box.offsetWidth : event.clientX + 14;
  box.style.translate = `${Math.max(left, 0)}px ${Math.min(event.clientY + 14, innerHeight - box.offsetHeight - 4)}px`;
}

export function hideTip(): void {
  box.hidden = true;
}

addEventListener("pointerdown", hideTip);
addEventListener("keydown", hideTip);

export function tip(lines: () => string[]) {
  return { onPointerMove: (event: PointerEvent) => showTip(event, lines()), onPointerLeave: hideTip };
}

/** Makes a shape or a row work as a button does, for the mouse and the keyboard. */
export function pressable(action: (click: MouseEvent) => void, tabIndex = 0) {
  return {
    tabindex: tabIndex,
    "data-pressable": true,
    onClick: action,
    onKeyDown: (key: KeyboardEvent) => key.key === "Enter" && action(new MouseEvent("click", { shiftKey: key.shiftKey })),
  };
}
