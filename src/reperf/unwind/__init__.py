"""Registers and a stack copy in; frames and a stop reason out."""
