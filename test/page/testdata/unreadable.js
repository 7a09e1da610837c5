// Lists the elements that are cut off, scroll sideways, or have too little contrast.
(() => {
  const luminance = (color) => {
    const channels = color.match(/[\d.]+/g).map((c) => c / 255);
    const [r, g, b] = channels.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const background = (e) => {
    const color = getComputedStyle(e).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? background(e.parentElement) : color;
  };
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((e) => (e.open = true));
  const faults = [];
  for (const e of document.querySelectorAll("body, body *")) {
    const name = e.tagName + " " + e.textContent.trim().slice(0, 30);
    const scrolls = e.tagName !== "INPUT" && e.scrollWidth > e.clientWidth + 1;
    if (scrolls || e.getBoundingClientRect().right > document.documentElement.clientWidth) {
      faults.push(name + " is too wide");
    }
    const pair = [getComputedStyle(e).color, background(e)].map((color) => luminance(color) + 0.05);
    const contrast = Math.max(...pair) / Math.min(...pair);
    if (e.textContent && contrast < 4.5) {
      faults.push(name + " has a contrast of " + contrast.toFixed(1));
    }
  }
  folded.forEach((e) => (e.open = false));
  return faults.join("\n");
})()
