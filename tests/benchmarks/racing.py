"""Timing our function beside a peer's."""

import time

import numpy as np


def race(title, peer_name, ours, peer, target, peer_share=1.0, rounds=3, each=1):
    """Print the best CPU time of each after a first call, and return their answers."""
    answers, best = (ours(), peer()), [np.inf, np.inf]
    for _ in range(rounds):
        for side, function in enumerate((ours, peer)):
            start = time.process_time()
            function()
            best[side] = min(best[side], time.process_time() - start)
    own, theirs = best[0], best[1] / peer_share
    times = [f"{seconds * 1e3 / each:12,.3f} ms" for seconds in (own, theirs)]
    print(f"{title:34}{times[0]}  {peer_name:26}{times[1]}{theirs / own:8.1f}x{target:>7}")
    return answers


def header():
    print(f"{'Work':34}{'facesphere':>15}  {'Peer':41}{'Ratio':>9}{'Target':>7}")
