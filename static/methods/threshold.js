export default function mount(form, { deck }) {
  const playAll = () => deck.ready.then(() => deck.playInTurn(["A", "B", "C"]));
  form.querySelector("[data-play-all]").addEventListener("click", playAll);
  return { answer: () => ({ choice: form.elements.choice.value }) };
}
