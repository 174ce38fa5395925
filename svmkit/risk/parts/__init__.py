"""What losses and penalties are combined with, and made of: ramps, margins and constraints."""
