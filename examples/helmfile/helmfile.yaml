releases:
  - name: shop
    namespace: shop
    chart: ../charts/shop
