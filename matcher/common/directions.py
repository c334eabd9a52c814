"""What the name of a numeric column says: which way a metric runs, or that it is no metric."""

import re
from typing import Literal

Direction = Literal["smaller", "larger"]  # the values that mean closer to the target, or better

_RATIOS: dict[Direction, str] = {"larger": "signalto sourceto"}  # signal-to-distortion ratio
# Words that say what kind of quantity it is. They overrule the rest: a PESQ loss is a loss.
_KINDS: dict[Direction, str] = {
    "smaller": "error err distance dist loss divergence distortion dissimilarity deviation",
    "larger": "similarity sim correlation coherence closeness",
}
_NAMES: dict[Direction, str] = {
    "smaller": "mse rmse mae lsd mcd msd llr wss fad kad kld wer cer dpam cdpam nomad warpq nmr "
    "mrstft thd",
    "larger": "pesq wbpesq nbpesq polqa visqol visqolaudio moslqo nsim stoi estoi sii csii ncm "
    "haspi hasqi haaqi sdr sisdr sir sar snr sisnr segsnr ssnr fwsegsnr fwsnrseg psnr peaq odg "
    "pemoq psm psmt peass nisqa dnsmos utmos mosnet wvmos plcmos sigmos squim csig cbak covl srmr "
    "ssim",
}
_LABELS = "id idx index code no nr num number seed order row uuid timestamp date year version"


def known_direction(name: str) -> Direction | None:
    """Whether smaller or larger values of a metric mean closer, if its name tells."""
    words = _words(name)
    for table in (_RATIOS, _KINDS, _NAMES):
        found = [direction for direction, names in table.items() if words & set(names.split())]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def is_label(name: str) -> bool:
    """Whether a column's numbers only name or count things, as those of `voice_id` do."""
    return known_direction(name) is None and bool(_words(name) & set(_LABELS.split()))


def _words(name: str) -> set[str]:
    """The words of a name, also with neighbours joined: `PEMO-Q` has `pemoq`."""
    plain = re.findall(r"[a-z]+", name.casefold())
    humped = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return {*plain, *humped, *map(str.__add__, plain, plain[1:])}
