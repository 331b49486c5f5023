// The results, to take away.

import { address, followJob, get, post } from "../api.js";
import { fill, goTo, html, icon } from "../dom.js";
import { range } from "../editor/estimate.js";
import { amount, counted, number, percent } from "../format.js";
import { jobProgress } from "../job.js";
import { callout } from "../notices.js";

const FILES = {
  "report.html": ["file", "Report", "Figures, charts and method on one page"],
  "reefs.csv": ["table", "Reefs", "A row for each reef"],
  "dives.csv": ["table", "Dives", "A row for each dive or transect"],
  "quadrats.csv": ["table", "Quadrats", "A row for each photo"],
  "plots.csv": ["table", "Plots", "The model's count and yours"],
  "oysters.csv": ["table", "Oysters", "Each one's state and length"],
  "frames.csv": ["table", "Frames", "What became of each frame"],
  "survey.geojson": ["map", "GeoJSON", "Positions and tracks, for QGIS"],
  "summary.json": ["file", "Summary", "The report's figures, for scripts"],
};

function figureCard(title, value, unit, note) {
  return html(
    ".card",
    {},
    html("h3", {}, title),
    html("p.figure", {}, html("b", {}, value), ` ${unit}`),
    html("small", {}, note),
  );
}

function figures({ live, box, mortality, unit, reviewed, plots, oysters }) {
  const estimated = (title, figure, unit, format) =>
    figure &&
    figureCard(
      title,
      format(figure.value),
      unit,
      figure.low === figure.high ? "Counted in full" : `95 % interval: ${range(figure, format)}`,
    );
  return html(
    ".figures",
    {},
    estimated("Live oysters", live, unit, amount),
    estimated("Boxes", box, unit, amount),
    estimated("Mortality", mortality, "", percent),
    figureCard("Reviewed", number(reviewed), `of ${counted(plots, "plot")}`, `With ${counted(oysters, "oyster")}`),
  );
}

function downloads(project, { files, warnings }) {
  const link = (name) => address(`${project.api}/files/${name}`);
  const row = (name) => {
    const [iconName, title, text] = FILES[name] ?? ["file", name, ""];
    const words = html(".grow", {}, html("b", {}, title), html("small", {}, text));
    return html(
      "a.button",
      { href: link(name), download: name },
      icon(iconName),
      words,
      html("small", {}, name),
      icon("download"),
    );
  };
  const open = html(
    "a.button.primary.large",
    { href: address(`${project.api}/report`), target: "_blank" },
    "Open the report",
  );
  const all = html(
    "a.button.large",
    { href: address(`${project.api}/files.zip`), download: `${project.name}.zip` },
    icon("download"),
    "Download all",
  );
  return [
    html(".line", {}, open, all),
    warnings.map((text) => callout("warning", text)),
    html(".downloads", {}, files.map(row)),
  ];
}

export async function finishSurvey({ project, signal }) {
  const path = `${project.api}/jobs/outputs`;
  const results = html(".stack");
  const [standing] = await Promise.all([get(`${project.api}/standing`), post(path)]);
  followJob(path, signal, async (status) => {
    if (status.state === "running") return fill(results, html(".card", {}, jobProgress(status)));
    if (status.state === "done") return fill(results, downloads(project, await get(`${project.api}/files`)));
    const retry = html("button", { onclick: () => goTo(location.hash) }, "Try again");
    fill(results, callout("error", status.error ?? "The report was not written."), html(".line", {}, retry));
  });
  const unreviewed = "Too few plots are reviewed for an estimate, so the report has only the model's own count.";
  const waiting =
    project.waiting > 0 &&
    html("a.button", { href: project.link("corners") }, `Mark ${counted(project.waiting, "quadrat")}`);
  const more = html("a.button", { href: project.link("add") }, icon("plus"), "Add dives");
  const heading = html(".grow", {}, html("h1", {}, project.name), html("p.soft.where", {}, project.path));
  const head = html(".line", {}, heading, waiting, more);
  return html(
    ".page.stack.finish",
    {},
    head,
    standing.live ? figures(standing) : callout("warning", unreviewed),
    results,
  );
}

export async function finishLabels({ project }) {
  const { reviewed, plots } = await get(`${project.api}/standing`);
  const command = (title, text) => html(".stack", {}, html("b", {}, title), html("pre", {}, text));
  return html(
    ".page.narrow.stack.finish",
    {},
    html("h1", {}, `${number(reviewed)} of ${counted(plots, "picture")} labelled`),
    html(
      "p.soft",
      {},
      "Each was saved as you finished it, as a copy with a LabelMe file beside it. Your own files are unchanged.",
    ),
    html(
      ".card.stack",
      {},
      command("They are in", project.path),
      Object.entries(project.commands).map(([title, text]) => command(title, text)),
    ),
  );
}
