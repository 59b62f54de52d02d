# docs/install.md has the steps.
name: hearthgate

services:
  hearthgate:
    # Only copies the binary that scripts/build made.
    build:
      context: ..
      dockerfile: addon/Dockerfile
      args:
        BUILD_ARCH: ${ARCH:-aarch64}
    restart: unless-stopped
    stop_grace_period: 20s
    environment:
      HEARTHGATE_CONFIG: /data/hearthgate.toml
    volumes:
      - /srv/hearthgate:/data
    # Lets it reach a Home Assistant on 127.0.0.1, and see each client's own address.
    network_mode: host
    user: "8765:8765"
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
