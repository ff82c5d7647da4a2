// The buttons of the SQL. They stay hidden where they could not work.
for (const box of document.querySelectorAll(".query")) {
  const code = box.querySelector("code");
  const [copy, save] = box.querySelectorAll("button");
  let timer;
  const say = (words) => {
    copy.textContent = words;
    clearTimeout(timer);
    timer = setTimeout(() => { copy.textContent = "Copy"; }, 2000);
  };
  copy.hidden = save.hidden = false;
  copy.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      say("Copied");
    } catch { // A page that is served without HTTPS gets no clipboard.
      getSelection().selectAllChildren(code);
      say("Selected");
    }
  });
  save.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([code.textContent], { type: "application/sql" }));
    Object.assign(document.createElement("a"), { href, download: "model.sql" }).click();
  });
}

// The slider of cut-offs. Each stop has the texts for the elements that `data-shows` numbers.
for (const box of document.querySelectorAll(".slider")) {
  const stops = JSON.parse(box.dataset.stops);
  const input = box.querySelector("input");
  const show = () => {
    const { texts, widths } = stops[input.value];
    for (const cell of box.querySelectorAll("[data-shows]")) cell.textContent = texts[cell.dataset.shows];
    box.querySelectorAll(".fill").forEach((fill, place) => { fill.style.width = `${widths[place]}%`; });
    input.ariaValueText = texts[0];
  };
  input.hidden = false;
  input.addEventListener("input", show);
  show(); // A browser may restore the slider's place on a reload.
}
