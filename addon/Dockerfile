# The context holds dist/ARCH/hearthgate, as scripts/build leaves it. Zone data and CA roots are
# inside that binary, so the image needs nothing else.
FROM scratch

ARG BUILD_ARCH
ARG BUILD_VERSION

LABEL io.hass.type="app" \
      io.hass.arch="${BUILD_ARCH}" \
      io.hass.version="${BUILD_VERSION}" \
      org.opencontainers.image.title="Hearthgate" \
      org.opencontainers.image.version="${BUILD_VERSION}" \
      org.opencontainers.image.licenses="MIT"

# A copy over Samba loses the file's mode.
COPY --chmod=755 dist/${BUILD_ARCH}/hearthgate /hearthgate

# There is no USER, because only root can read this file. apparmor.txt leaves root no capability.
ENV HEARTHGATE_CONFIG=/data/options.json
WORKDIR /data
ENTRYPOINT ["/hearthgate"]
CMD ["serve"]
