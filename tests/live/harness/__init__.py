"""What the journeys share: the house, the server in front of it, and the agents that use it."""

from .agent import Agent
from .gate import Gate, Serve
from .house import House
from .wait import Json, eventually, throughout

__all__ = ["Agent", "Gate", "House", "Json", "Serve", "eventually", "throughout"]
