# Runs for a tag such as v0.2.0, on a commit that is not yet on the default branch. The store reads
# that branch, so the last job moves it only once the image can be pulled. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release

env:
  REGISTRY: ghcr.io

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.manifest.outputs.image }}
      version: ${{ steps.manifest.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - id: manifest
        name: Check the tag and the image's address
        env:
          BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          scripts/release-facts "$GITHUB_REF_NAME" "$GITHUB_REPOSITORY_OWNER" >>"$GITHUB_OUTPUT"
          git merge-base --is-ancestor "origin/$BRANCH" HEAD ||
            { echo "::error::The tag must be on top of $BRANCH."; exit 1; }
      - run: cargo test --locked
      - uses: EmbarkStudios/cargo-deny-action@v2

  build:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - { arch: aarch64, platform: linux/arm64 }
          - { arch: amd64, platform: linux/amd64 }
    steps:
      - uses: actions/checkout@v5
      - run: cargo install cross --locked --git https://github.com/cross-rs/cross
      - run: scripts/build ${{ matrix.arch }}
        env:
          BUILDER: cross
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: addon/Dockerfile
          platforms: ${{ matrix.platform }}
          build-args: |
            BUILD_ARCH=${{ matrix.arch }}
            BUILD_VERSION=${{ needs.check.outputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          tags: ${{ needs.check.outputs.image }}:${{ needs.check.outputs.version }}-${{ matrix.arch }}
          provenance: false
          push: true
      - run: tar -czf hearthgate-${{ matrix.arch }}.tar.gz LICENSE -C dist/${{ matrix.arch }} hearthgate
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: hearthgate-${{ matrix.arch }}.tar.gz

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.check.outputs.image }}
      VERSION: ${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the two images
        run: >-
          docker buildx imagetools create --tag "$IMAGE:$VERSION" --tag "$IMAGE:latest"
          "$IMAGE:$VERSION-aarch64" "$IMAGE:$VERSION-amd64"
      - name: Pull it as a user's Supervisor would, with no login
        run: |
          docker logout "$REGISTRY"
          docker manifest inspect "$IMAGE:$VERSION"
          docker run --rm "$IMAGE:$VERSION" --version
      - name: Let the store see the version
        env:
          BRANCH: ${{ github.event.repository.default_branch }}
        run: git push origin "HEAD:refs/heads/$BRANCH"
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - name: Publish the binaries
        working-directory: release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          awk '/^## /{n++; next} n==1' ../addon/CHANGELOG.md |
            gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file - -- *.tar.gz SHA256SUMS
