export default function mount(form, { deck, player }) {
  const slider = form.elements.decibels;
  deck.playback.loop = true;
  player.setVolume(slider.valueAsNumber);
  slider.addEventListener("input", () => player.setVolume(slider.valueAsNumber));
  return { answer: () => ({ decibels: slider.valueAsNumber }) };
}
