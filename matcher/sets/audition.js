// Starting one sound stops the others. `play` does not bubble, so it is caught on its way down.
document.addEventListener("play", ({ target }) => {
  for (const audio of document.querySelectorAll("audio")) {
    if (audio !== target && !audio.paused) {
      audio.pause();
      audio.currentTime = 0;
    }
  }
}, true);

// The console frames this page, below its own list of findings and failures.
document.documentElement.classList.toggle("framed", window !== window.top);
