name: images
on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

jobs:
  image:
    runs-on: ${{ matrix.architecture == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    permissions: { contents: read, packages: write }
    strategy:
      matrix:
        architecture: [amd64, arm64]
        image:
          - { name: backtrail, file: server }
          - { name: backtrail-collector, file: collector }
    steps:
      - uses: actions/checkout@v4
      - run: docker build --file docker/${{ matrix.image.file }}.Dockerfile --tag built .
      - run: docker run --rm --entrypoint ${{ matrix.image.name }} built --version
      - name: Publish a release for this architecture
        if: github.ref_type == 'tag'
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/${{ matrix.image.name }}:${GITHUB_REF_NAME#v}-${{ matrix.architecture }}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker tag built "$image"
          docker push "$image"

  both-architectures:
    if: github.ref_type == 'tag'
    needs: image
    runs-on: ubuntu-24.04
    permissions: { packages: write }
    steps:
      - env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for name in backtrail backtrail-collector; do
            image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/$name:${GITHUB_REF_NAME#v}"
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          done

  packages:
    runs-on: ${{ matrix.architecture == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    container: debian:12
    permissions: { contents: read }
    strategy:
      matrix:
        architecture: [amd64, arm64]
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git libc6-dev python3-venv
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: xargs apt-get install --yes --no-install-recommends <tools/packages/collector.txt
      - run: tools/setup && make deb server-deb
      - run: apt-get install --yes ./build/*.deb && backtrail --version && backtrail-collector --version
      - uses: actions/upload-artifact@v4
        with: { name: "debian-12-${{ matrix.architecture }}", path: build/*.deb }
