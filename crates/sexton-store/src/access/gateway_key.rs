//! The key that signs the tokens with which commands call the model gateway.

use crate::db::migrate::new_id;
use crate::{Db, Error, Result, params};

impl Db {
    /// Returns the installation's key, which the first node to ask makes.
    pub fn gateway_key(&mut self) -> Result<String> {
        let new = (0..4).map(|_| new_id()).collect::<Result<String>>()?;
        let sql = "INSERT INTO gateway_key VALUES (1, $1) ON CONFLICT (id) DO NOTHING";
        self.execute(sql, &params![new])?;
        let key = self.one("SELECT secret FROM gateway_key", &[], |row| row.get(0))?;
        key.ok_or_else(|| Error::Unreadable("the gateway's key".into()))
    }
}
