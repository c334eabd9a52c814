export default function mount(form, { view, deck, signal }) {
  const slots = [...form.querySelectorAll("[data-play]")].map((button) => button.dataset.play);
  const playAll = () => deck.ready.then(() => signal.aborted || deck.playInTurn(slots));
  form.querySelector("[data-in-turn]").addEventListener("click", playAll);
  return { answer: () => ({ rating: view.rated ? Number(form.elements.rating.value) : null }) };
}
