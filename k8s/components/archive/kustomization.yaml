# List this before ../../components/confined. It needs a Secret called archive, with BACKTRAIL_ARCHIVE (an s3:// URL),
# AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, outside AWS, AWS_ENDPOINT_URL. A second, called archive-reader, with the
# same names and a key that only lists and reads, lets the API's traces go on in the archive.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [archive.yaml]
patches:
  - target: { namespace: backtrail, kind: Deployment, name: api }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: { secretRef: { name: archive-reader, optional: true } }
