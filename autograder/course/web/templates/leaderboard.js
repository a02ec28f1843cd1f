// Finds an alias, and picks out its dots on the plot. The page is whole without this.

const search = document.getElementById("search");
search.hidden = false;

for (const board of document.querySelectorAll(".board")) {
  // The rows and the groups of dots are in the same order.
  const dots = board.querySelectorAll(".dots");
  const entries = [...board.querySelectorAll(".entry")].map((row, number) => ({
    row,
    key: searchKey(row.querySelector("bdi").textContent, ""),
    circles: [...(dots[number]?.children ?? [])],
  }));
  const pickOut = (chosen) => {
    const copies = chosen.flatMap(({ circles }) => circles.map((each) => each.cloneNode()));
    board.querySelector(".chosen")?.replaceChildren(...copies);
  };
  const pickOutFound = () =>
    pickOut(search.value.trim() ? entries.filter(({ row }) => !row.hidden) : []);

  for (const entry of entries) {
    entry.row.addEventListener("pointerenter", () => pickOut([entry]));
    entry.row.addEventListener("pointerleave", pickOutFound);
  }
  search.addEventListener("input", () => {
    const matches = searchFor(search.value);
    for (const { row, key } of entries) row.hidden = !matches(key);
    board.querySelector(".no-match").hidden = entries.some(({ row }) => !row.hidden);
    pickOutFound();
  });
}
