apiVersion: v1
kind: Namespace
metadata:
  name: facesphere
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Beside TLS, a second barrier: nothing outside the namespace may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: members-only
  namespace: facesphere
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: facesphere
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
