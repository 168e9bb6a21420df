for (const search of document.querySelectorAll("input[type=search]")) {
  const section = search.closest("section");
  const cards = [...section.querySelectorAll("[data-search]")];
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const card of cards) {
      card.hidden = !words.every((word) => card.dataset.search.toLowerCase().includes(word));
    }
    const shown = cards.filter((card) => !card.hidden).length;
    section.querySelector("output").value = search.value && `${shown} of ${cards.length}`;
  };
  search.addEventListener("input", filter);
  // A link must find its column, even one that the search has hidden.
  document.addEventListener("click", (event) => {
    if (event.target.closest("a")) {
      search.value = "";
      filter();
    }
  });
}
