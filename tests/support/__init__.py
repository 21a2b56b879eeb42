"""What the tests share: oracles, sample programs and builders of inputs."""
