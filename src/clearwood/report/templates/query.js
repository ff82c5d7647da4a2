// The buttons of the SQL. They stay hidden where they could not work.
for (const box of document.querySelectorAll(".query")) {
  const sql = () => box.querySelector("code").textContent;
  const [copy, save] = box.querySelectorAll("button");
  copy.hidden = !navigator.clipboard;
  save.hidden = false;
  copy.addEventListener("click", () => navigator.clipboard.writeText(sql()).then(
    () => { copy.textContent = "Copied"; },
    () => getSelection().selectAllChildren(box.querySelector("code"))));
  save.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([sql()], { type: "application/sql" }));
    Object.assign(document.createElement("a"), { href, download: "model.sql" }).click();
  });
}
