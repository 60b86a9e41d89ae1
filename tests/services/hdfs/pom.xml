<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars that services.sh fetches. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>runnel.tests</groupId>
    <artifactId>services</artifactId>
    <version>1</version>
  </parent>
  <artifactId>hdfs</artifactId>
  <packaging>pom</packaging>
  <properties>
    <hdfs.version>3.5.0</hdfs.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-common</artifactId>
      <version>${hdfs.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-hdfs</artifactId>
      <version>${hdfs.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-hdfs-client</artifactId>
      <version>${hdfs.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-hdfs-httpfs</artifactId>
      <version>${hdfs.version}</version>
    </dependency>
  </dependencies>
</project>
