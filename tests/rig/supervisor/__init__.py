"""A stand-in for Home Assistant's Supervisor, with one add-on, in front of the rig's real Home Assistant.

It follows the Supervisor's source of August 2026, and refuses what that refuses. It runs the add-on's unpacked image
under bubblewrap, not Docker, and applies no AppArmor profile. tests/addon/run makes the network that it needs.
"""
