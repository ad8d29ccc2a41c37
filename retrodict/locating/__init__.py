"""From a table of picks to a catalogue of sources, and from a network to a better one."""
