# SPDX-License-Identifier: MIT
"""Feeds a network letterboxed, normalised tensors, on a GPU if there is one. usage: torch_loop.py [SOURCE]"""

import sys

import torch

import framelane as fl

source = " ".join(sys.argv[1:]) or "v4l2"
tensors = (
    "convert format=rgbp-f32 width=224 height=224 fit=letterbox mean=0.485,0.456,0.406 std=0.229,0.224,0.225"
)
upload = " ! cuda" if torch.cuda.is_available() else ""

# It stands for your own model, and gives the mean of each channel.
model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()).to("cuda" if upload else "cpu")

with torch.inference_mode():
    for frame in fl.frames(f"{source} ! {tensors}{upload}"):
        batch = torch.from_dlpack(frame)[None]
        print(frame.sequence, *(f"{value:.2f}" for value in model(batch)[0].tolist()))
