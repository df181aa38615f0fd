//! Repeats each cancellation, since an order may be lost and no result says that this one has come.

use std::collections::BTreeMap;

use salve_proto::Name;
use salve_proto::wire::Order;
use uuid::Uuid;

const REPEATS: u8 = 3;

#[derive(Default)]
pub(crate) struct Cancellations(BTreeMap<(Name, Uuid), u8>);

impl Cancellations {
    pub fn note(&mut self, orders: &[(Name, Order)]) {
        for (cluster, order) in orders {
            if let Order::Cancel(id) = order {
                self.0.insert((cluster.clone(), *id), REPEATS);
            }
        }
    }

    pub fn repeat(&mut self) -> Vec<(Name, Order)> {
        let orders = self.0.keys().map(|(cluster, id)| (cluster.clone(), Order::Cancel(*id))).collect();
        self.0.retain(|_, left| {
            *left -= 1;
            *left > 0
        });
        orders
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
