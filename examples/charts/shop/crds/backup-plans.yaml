apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupplans.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names:
    kind: BackupPlan
    plural: backupplans
    singular: backupplan
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [schedule]
              properties:
                schedule:
                  type: string
                keep:
                  type: integer
                  minimum: 1
                paused:
                  type: boolean
