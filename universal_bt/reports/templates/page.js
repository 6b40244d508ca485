const touch = matchMedia("(pointer: coarse)").matches;
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

// A legend sits above its plot, so the chart grows by the legend's height and the plot keeps its own.
async function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  await Plotly.newPlot(chart, data, { template: theme, dragmode: touch ? false : "zoom", ...layout }, config);
  const legend = chart.querySelector(".legend")?.getBoundingClientRect().height ?? 0;
  if (legend > 40) {
    chart.style.height = `${chart.offsetHeight + legend - 30}px`;
    await Plotly.Plots.resize(chart);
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
