const touch = matchMedia("(pointer: coarse)").matches;
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

async function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const onlyLines = data.every((trace) => trace.mode?.startsWith("lines") && (trace.fill ?? "none") === "none");
  const traces = onlyLines ? [...data].reverse() : data; // The first line is drawn last, and so on top.
  const legend = { traceorder: onlyLines || data[0]?.stackgroup ? "reversed" : "normal" }; // The order on hover.
  const dragmode = touch ? false : "zoom";
  await Plotly.newPlot(chart, traces, { template: theme, dragmode, ...layout, legend, showlegend: false }, config);
  for (const button of chart.previousElementSibling.children) {
    button.onclick = () => {
      const visible = button.getAttribute("aria-pressed") === "false";
      button.setAttribute("aria-pressed", visible);
      Plotly.restyle(chart, { visible }, traces.indexOf(data[button.dataset.trace]));
    };
  }
}

function choose(name) {
  for (const tabs of document.querySelectorAll(".tabs")) {
    const panels = [...tabs.querySelectorAll(":scope > .panel")];
    if (!panels.some((panel) => panel.dataset.name === name)) continue;
    panels.forEach((panel, position) => {
      const chosen = panel.dataset.name === name;
      panel.classList.toggle("away", !chosen);
      tabs.firstElementChild.children[position].setAttribute("aria-pressed", chosen);
    });
  }
}

for (const tabs of document.querySelectorAll(".tabs")) {
  const panels = tabs.querySelectorAll(":scope > .panel");
  [...tabs.firstElementChild.children].forEach((button, position) => {
    button.onclick = () => {
      const before = button.getBoundingClientRect().top;
      choose(panels[position].dataset.name);
      scrollBy(0, button.getBoundingClientRect().top - before);
    };
  });
}

(async () => {
  const charts = [...document.querySelectorAll(".chart")];
  const hidden = (chart) => Number(chart.closest(".away") !== null);
  for (const chart of charts.sort((one, other) => hidden(one) - hidden(other))) {
    await draw(chart).catch(console.error);
    await new Promise((resume) => setTimeout(resume)); // Let the page paint and scroll meanwhile.
  }
  document.body.dataset.drawn = "true";
})();
