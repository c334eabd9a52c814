export default function mount(form) {
  const chosen = () => [...new FormData(form)].map(([slot, burst]) => [slot, Number(burst)]);
  return { answer: () => ({ intervals: Object.fromEntries(chosen()) }) };
}
